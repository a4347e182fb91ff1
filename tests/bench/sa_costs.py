"""What one node costs the SA, and what the SA's answers cost OpenSM."""
import re
import time

import servers
from table import Table, median, rounded

RANKS = 8
IDLE_SECONDS = 35
SPREAD_SECONDS = 6  # within which our daemons act on a new SM
BURST = 128


def node_table():
    return Table("one node", none="no daemon", stock="stock", ours="ours")


def profile_table():
    return Table("hosts", alone="a Get, SA idle", busy="a Get, SA busy", table="a table",
                 worth="busy Gets a table", wait=f"bystander's wait behind {BURST} tables")


def compared_on(fabric):
    return {"none": servers.NoDaemon(fabric), "stock": servers.stock(fabric).restart(),
            "ours": servers.ours(fabric).restart()}


def cost_of(server, *load):
    fabric, host = server.host.fabric, server.host
    before, cpu = host.counts(), fabric.sm_cpu_seconds()
    server.load(*load, "-G", "-s", server.number, "-w", 60)
    return {**{key: count - before[key] for key, count in host.counts().items()},
            "cpu_ms": 1000 * (fabric.sm_cpu_seconds() - cpu)}


def jobs(bench, compared, case, most=None):
    costs = {name: cost_of(server, "job", "-l", 1, "-d", server.host.fabric.size, "-c", RANKS)
             for name, server in compared.items()}
    bench.node.add(case, **{name: f"{cost['path_queries']:,} ({rounded(cost['cpu_ms'], 2)} ms)"
                            for name, cost in costs.items()})
    if most:
        bench.goal(costs["ours"]["path_queries"] <= most, f"{case}: at most {most} requests")


def subscriptions(host):
    listed = host.run("saquery", "IIR", check=False).stdout
    return len(re.findall(rf"SubscriberGID\.+{host.gid}$", listed, re.M))


def sa_cost(bench):
    compared, fabric = compared_on(bench.fabric), bench.fabric
    jobs(bench, compared, f"the first all-to-all job, {fabric.size:,} hosts", 130)
    time.sleep(IDLE_SECONDS)
    jobs(bench, compared, f"the same job, {IDLE_SECONDS} s later", 16)
    fabric.sm("restart")
    time.sleep(SPREAD_SECONDS)
    jobs(bench, compared, "the same after a new SM", 16)
    for up in False, True:
        for server in compared.values():
            server.host.link(up)
    time.sleep(SPREAD_SECONDS)
    jobs(bench, compared, "the same after the link flaps", 16)

    held = {name: subscriptions(server.host) for name, server in compared.items()}
    bench.node.add("subscriptions held", **held)
    bench.goal(not held["ours"], "no subscriptions on a large subnet")

    costs = {name: cost_of(server.restart(), "cold", "-l", 500, "-d", 20, "-c", RANKS,
                           "-n", 20 * RANKS) for name, server in compared.items()}
    bench.node.add("a job with 20 peers", **{
        name: f"{cost['path_queries']}, {cost['tables'] or 'no'} table"
        for name, cost in costs.items()})
    bench.goal(not costs["ours"]["tables"], "a job with 20 peers fetches no table")


def slow_sa(bench):
    """Stock is left out: it asks one at a time, and would take two minutes."""
    cells = {}
    for name, server in ("none", servers.NoDaemon(bench.fabric)), ("ours", bench.ours.restart()):
        server.host.fault("sa-delay", 500)
        figures = server.load("cold", "-d", 256, "-c", 64, "-t", 600, "-w", 60, may_fail=True)
        server.host.fault("sa-delay", 0)
        cells[name] = f"{figures['bad_status']:.0f} fail, done in {figures['seconds']:.1f} s"
    bench.node.add("64 clients want 256 paths from an SA that takes 500 ms", **cells)
    bench.goal(not figures["bad_status"], "no timeouts at a slow SA")


def profile(bench, fabric):
    asker = servers.NoDaemon(fabric, charged=[fabric.sm_pid])
    everyone = ("-G", "-d", fabric.size - servers.FIRST_DESTINATION + 1, "-t", 600, "-w", 60)
    alone, busy, table = (
        median([asker.load("cold", *everyone, *load) for _ in range(5)], "cpu_us_per_req")
        for load in (("-n", 500), ("-n", 4000, "-c", 64), ("-T", "-n", 16, "-c", 16)))
    with servers.bystander(fabric.host(servers.PEER)) as watched:
        asker.load("cold", *everyone, "-T", "-n", BURST, "-c", BURST)
    bench.profile.add(f"{fabric.size:,}", alone=f"{alone:.0f} µs", busy=f"{busy:.0f} µs",
                      table=f"{rounded(table / 1000, 2)} ms", worth=rounded(table / busy, 2),
                      wait=f"{rounded(watched['max_us'] / 1000, 2)} ms")


def tables(bench):
    with servers.fabric(bench.directory, 128) as small:
        profile(bench, small)
    profile(bench, bench.fabric)


def on_large_fabric(bench, fabric):
    profile(bench, fabric)
    jobs(bench, compared_on(fabric), f"the first all-to-all job, {fabric.size:,} hosts")
