"""Figures, and the Markdown tables of docs/performance.md."""
import statistics
import sys


def median(figures, key):
    return statistics.median(each[key] for each in figures)


def rounded(value, digits):
    value = float(f"{value:.{digits}g}")
    return f"{value:,.0f}" if value >= 10 else f"{value:g}"


def markdown(headings, rows):
    return "\n".join(f"| {' | '.join(row)} |" for row in (headings, ["---"] * len(headings), *rows))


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
    """Requests a second, and the server's CPU time for each if there is a server."""
    if not figures:
        return ""
    rate, cpu = rounded(median(figures, "per_s"), 3), median(figures, "cpu_us_per_req")
    return f"{rate}/s, {cpu:.1f} µs" if cpu else f"{rate}/s"


class Table:
    """`columns` maps the names by which cells are given to their headings."""

    def __init__(self, first_heading, **columns):
        self.headings, self.columns, self.rows = (first_heading, *columns.values()), columns, []

    def add(self, case, **cells):
        assert set(cells) <= set(self.columns), cells
        self.rows.append((case, *(str(cells.get(name, "")) for name in self.columns)))
        print("  " + "; ".join(filter(None, self.rows[-1])), file=sys.stderr, flush=True)

    def excerpt(self, cases):
        """Just these rows, or None unless all of them have been measured."""
        rows = {row[0]: row for row in self.rows}
        if set(cases) <= set(rows):
            return markdown(self.headings, [rows[case] for case in cases])
        return None

    def __str__(self):
        return markdown(self.headings, self.rows)
