"""The fleet's tables and goals. Results are indexed by setup, number of hosts, event and figure."""
from fleet_events import EVENTS, SETUPS
from table import markdown, rounded

FIGURES = {"requests": "SA requests", "tables": "tables", "packets": "packets at the SA",
           "probes": "probes at the busiest port", "multicasts": "multicasts",
           "cpu_ms": "OpenSM's CPU, ms", "seconds": "time, s",
           "wait_ms": "bystander's worst wait, ms", "refused": "errors"}
SUMMARY_EVENTS = [event for event in EVENTS if event not in ("boot", "by_ip")]
# With QoS, an id that is new each time can share nothing, and a trickle is too slow for a table.
ONE_QUERY_EACH = "trickle", "ephemeral"
# Their misses come in a burst. Those by IP address do not, while a whole fleet shares one CPU.
WITH_A_TABLE = "job", "failover", "qos"
REQUESTS_PER_HOST, CHECKS_AT_ONCE = 32, 8
# In a smaller fleet, the 20 single queries before a table are a large part of the job.
LEAST_HOSTS_FOR_CPU_GOAL = 128
OF_NO_DAEMON, OF_NO_DAEMON_IN_A_TRICKLE, OF_STOCKS_MULTICASTS, OF_STOCKS_CPU = 2, 1.2, 2, 1 / 3


def sizes_of(results):
    return sorted({size for by_size in results.values() for size in by_size})


def text_of(value):
    return f"{value:,}" if isinstance(value, int) else rounded(value, 2)


def details(results):
    return markdown(("event", "hosts", "running", *FIGURES.values()), [
        (title, str(size), SETUPS[name].title,
         *(text_of(by_size[size][event][figure]) for figure in FIGURES))
        for event, title in EVENTS.items() for size in sizes_of(results)
        for name, by_size in results.items() if event in by_size[size]])


def summary(results):
    """The largest fleet, in the rows that docs/performance.md shows."""
    size = sizes_of(results)[-1]
    costs = [results[name][size] for name in SETUPS]

    def row(title, event, figure):
        probes = text_of(costs[-1][event]["probes"]) if figure == "packets" else ""
        return (title, *(text_of(each[event][figure]) if event in each else "" for each in costs),
                probes)

    return markdown(
        (f"packets at the SA, {size} hosts", *(setup.title for setup in SETUPS.values()),
         "our probes at the busiest port"),
        [*(row(EVENTS[event], event, "packets") for event in SUMMARY_EVENTS),
         row("*OpenSM's CPU time for the first job, ms*", "job", "cpu_ms"),
         row("*multicasts for a first job by IP address*", "by_ip", "multicasts")])


def event_goals(event, size, ours, none, stock):
    """Yields a figure of ours, the most that it may be, and what that limit is."""
    yield "refused", 0, "none"
    yield "probes", size * (1 + int(ours["seconds"])), "one a second from each host"
    if event in WITH_A_TABLE:
        yield "requests", size * REQUESTS_PER_HOST, f"{REQUESTS_PER_HOST} a host"
    if event == "again":
        yield "tables", 0, "none"
        yield "requests", size * (CHECKS_AT_ONCE + int(ours["seconds"])), "the budget of checks"
    if none and none["packets"]:
        share = OF_NO_DAEMON_IN_A_TRICKLE if event in ONE_QUERY_EACH else OF_NO_DAEMON
        yield "packets", share * none["packets"], f"{share} times no daemon's"
    if event == "by_ip":
        yield "multicasts", OF_STOCKS_MULTICASTS * stock["multicasts"], "twice stock's"
    if event == "job" and size >= LEAST_HOSTS_FOR_CPU_GOAL:
        yield "cpu_ms", OF_STOCKS_CPU * stock["cpu_ms"], "a third of stock's"


def goals(results, counts_only):
    """Yields whether each goal is met, and what it is."""
    for size, costs in results["ours"].items():
        for event, ours in costs.items():
            others = (results[name][size].get(event) for name in ("none", "stock"))
            for figure, most, limit in event_goals(event, size, ours, *others):
                if figure != "cpu_ms" or not counts_only:
                    yield ours[figure] <= most, (
                        f"{size} hosts, {EVENTS[event]}: {FIGURES[figure]} "
                        f"{text_of(ours[figure])}; at most {text_of(most)}, {limit}")
