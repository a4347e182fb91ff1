"""The result, as the Markdown table of docs/performance.md."""
import statistics
import sys

HEADINGS = ("case", "ours", "stock", "floor", "result", "goal", "met")


def median(figures, key):
    return statistics.median(each[key] for each in figures)


class Ratio(float):
    """The median of the ratios within each round, which cancels what slows a whole round."""

    def __new__(cls, figures, base, key="per_s"):
        ratios = [one[key] / other[key] for one, other in zip(figures, base)]
        ratio = super().__new__(cls, statistics.median(ratios))
        ratio.low, _, ratio.high = statistics.quantiles(ratios, method="inclusive")
        return ratio

    def __str__(self):
        return f"{self:.2f} ({self.low:.2f} to {self.high:.2f})"


def speed(figures):
    """Requests a second, and the server's CPU time for each."""
    if not figures:
        return ""
    rate = float(f"{median(figures, 'per_s'):.3g}")
    return f"{rate:,.0f}/s, {median(figures, 'cpu_us_per_req'):.1f} µs"


class Table:
    def __init__(self):
        self.rows = []

    def add(self, case, ours, stock="", floor="", result="", goal="", met=None):
        self.rows.append((case, ours, stock, floor, result, goal,
                          {None: "", True: "met", False: "**missed**"}[met]))
        print("  " + "; ".join(filter(None, self.rows[-1])), file=sys.stderr, flush=True)

    def __str__(self):
        lines = [f"| {' | '.join(row)} |" for row in (HEADINGS, ["---"] * len(HEADINGS), *self.rows)]
        verdicts = [row[-1] for row in self.rows if row[-1]]
        met = verdicts.count("met")
        return "\n".join([*lines, "", f"{met} goals met, {len(verdicts) - met} missed"])
