"""The fleet's tables and goals. Results are indexed by setup, number of hosts, event and figure."""
import math

from fleet_events import EVENTS, SETUPS
from table import markdown, rounded

FIGURES = {"requests": "SA requests", "reports": "Reports", "failed_reports": "of those, failed",
           "multicasts": "multicasts", "cpu_ms": "OpenSM's CPU, ms", "seconds": "time, s",
           "wait_ms": "bystander's worst wait, ms", "refused": "errors"}
OURS = ("default", "notices", "large")
REQUESTS_PER_HOST = 24
CPU_SHARE_OF_STOCK = 1 / 3
SM_OUTSTANDING_MADS = 1000
PROJECTED_HOSTS = 10000
# Each with the power of the number of hosts by which it must grow, given how it comes about.
PROJECTED = (("job", "requests", 2, "first job, SA requests", 1),
             ("job", "cpu_ms", 2, "first job, OpenSM's CPU, s", 1000),
             ("boot", "requests", 1, "mass boot, SA requests", 1),
             ("power", "reports", 2, "half lose power and return, Reports", 1))


def sizes_of(results):
    return sorted({size for by_size in results.values() for size in by_size})


def text_of(value):
    return f"{value:,}" if isinstance(value, int) else rounded(value, 2)


def figures_table(results):
    sizes = sizes_of(results)
    rows = [(EVENTS[event] if name == next(iter(results)) else "", SETUPS[name].title,
             *(" / ".join(text_of(by_size[size][event][figure]) if size in by_size else "-"
                          for size in sizes) for figure in FIGURES))
            for event in EVENTS for name, by_size in results.items()]
    rows = [[cell if set(cell.split(" / ")) != {"0"} else "0" for cell in row] for row in rows]
    return (f"Totals for the whole fleet, at {' / '.join(map(str, sizes))} hosts.\n\n" +
            markdown(("event", "hosts run", *FIGURES.values()), rows))


def projection_table(results):
    """At that size, the defaults are the policy for large subnets."""
    results = {name: by_size for name, by_size in results.items() if name != "default"}

    def cell(by_size, event, figure, power, unit):
        small, large = min(by_size), max(by_size)
        low, high = by_size[small][event][figure], by_size[large][event][figure]
        value = rounded(high * (PROJECTED_HOSTS / large) ** power / unit, 2)
        if not (low and high) or small == large:
            return value
        return f"{value} ({math.log(high / low, large / small):.1f})"

    return markdown(
        (f"projected to {PROJECTED_HOSTS:,} nodes", "power", *(SETUPS[n].title for n in results)),
        [(title, str(power), *(cell(by_size, event, figure, power, unit)
                               for by_size in results.values()))
         for event, figure, power, title, unit in PROJECTED])


def goals(results, counts_only):
    """Yields whether each goal is met, and what it is."""
    for name in filter(results.__contains__, OURS):
        for size, costs in results[name].items():
            where = f"{SETUPS[name].title}, {size} hosts"
            worst = max(costs, key=lambda event: costs[event]["requests"])
            each = costs[worst]["requests"] / size
            yield each <= REQUESTS_PER_HOST, (
                f"{where}: no event costs more than {REQUESTS_PER_HOST} requests a host "
                f"({each:.1f}, for {EVENTS[worst]})")
            yield not any(cost["refused"] for cost in costs.values()), f"{where}: no errors"
            if name == "large":
                yield not any(cost["reports"] for cost in costs.values()), f"{where}: no Reports"
            elif name == "default":
                yield costs["boot"]["reports"] > 0, f"{where}: some ports subscribe at boot"
                failed = costs["power"]["failed_reports"]
                yield failed < SM_OUTSTANDING_MADS, (
                    f"{where}: after a power cut, OpenSM has room for the Reports that fail "
                    f"({failed})")
            else:
                restart = costs["restart"]
                yield restart["reports"] and not restart["failed_reports"], (
                    f"{where}: a rolling restart brings Reports, and none fails "
                    f"({restart['failed_reports']} of {restart['reports']})")
            stock = results.get("stock", {}).get(size)
            if stock and not counts_only:
                share = costs["job"]["cpu_ms"] / stock["job"]["cpu_ms"]
                yield share <= CPU_SHARE_OF_STOCK, (
                    f"{where}: the first job takes at most a third of OpenSM's time with stock "
                    f"({share:.2f})")
