"""What one node costs the SA, and what the SA's answers cost OpenSM."""
import concurrent.futures
import time

import servers
from bed.jobs import PORT_WORD_SECONDS, SA_WORD_SECONDS, metered
from table import Table, median, rounded

RANKS = 8
SPREAD_SECONDS = 6  # within which our daemons act on a new SM
TRICKLE_LOOK_UPS = 200
BURST = 128
FIRST_JOB, REPEATED_JOB, JOB_AFTER_A_CHANGE = 130, 8, 20  # path requests


def node_table(title="path requests / packets at the SA"):
    return Table(title, none="no daemon", stock="stock", ours="ours")


def profile_table():
    return Table("hosts", alone="a Get, SA idle", busy="a Get, SA busy", table="a table",
                 worth="busy Gets a table", wait=f"bystander's wait behind {BURST} tables")


def compared_on(fabric):
    return {"none": servers.NoDaemon(fabric), "stock": servers.stock(fabric).restart(),
            "ours": servers.ours(fabric).restart()}


def cost_of(server, *load):
    with metered(server.host) as cost:
        server.load(*load, "-G", "-s", server.number, "-w", 60)
    return cost


def add_costs(table, case, costs):
    table.add(case, **{name: f"{cost['path_queries']:,} / {cost['sa_packets']:,}"
                       for name, cost in costs.items()})


def all_to_all(fabric):
    return "job", "-l", 1, "-d", fabric.size, "-c", RANKS


def compare(bench, compared, case, load, most):
    costs = {name: cost_of(server, *load) for name, server in compared.items()}
    add_costs(bench.node, case, costs)
    bench.goal(costs["ours"]["path_queries"] <= most, f"{case}: at most {most} requests")


def sa_cost(bench):
    compared, fabric, job = compared_on(bench.fabric), bench.fabric, all_to_all(bench.fabric)
    compare(bench, compared, "first all-to-all job", job, FIRST_JOB)
    time.sleep(SA_WORD_SECONDS)
    compare(bench, compared, "the job again", job, REPEATED_JOB)
    fabric.sm("restart")
    time.sleep(SPREAD_SECONDS)
    compare(bench, compared, "the job after a new SM", job, JOB_AFTER_A_CHANGE)
    for up in False, True:
        for server in compared.values():
            server.host.link(up)
    time.sleep(SPREAD_SECONDS)
    compare(bench, compared, "the job after the link flaps", job, JOB_AFTER_A_CHANGE)
    fabric.sm("restart")
    time.sleep(SPREAD_SECONDS)
    compare(bench, compared, "one look-up after a new SM", ("cold", "-l", 500, "-d", 1), 1)
    compare(bench, compared_on(fabric), "a job with 20 peers",
            ("job", "-l", 500, "-d", 20, "-c", RANKS), 20)


def qos(bench):
    fabric = bench.fabric
    fabric.sm("restart", OSM_ARGS="-Q")
    compare(bench, compared_on(fabric), "first job with QoS, one port number",
            (*all_to_all(fabric), "-P", servers.FIXED_PORT), FIRST_JOB)
    fabric.sm("restart")


def trickle(bench):
    compared = compared_on(bench.fabric)
    load = "trickle", "-l", 1, "-d", bench.fabric.size, "-n", TRICKLE_LOOK_UPS
    with concurrent.futures.ThreadPoolExecutor() as pool:
        costs = dict(zip(compared, pool.map(lambda each: cost_of(each, *load), compared.values())))
    add_costs(bench.node, f"a trickle of {TRICKLE_LOOK_UPS} look-ups", costs)
    bench.goal(costs["ours"]["sa_packets"] <= 1.2 * costs["none"]["sa_packets"],
               "a trickle costs at most 1.2 times no daemon's packets")


def mute(bench):
    """The job that is shown is the one that finds the ports mute, and so waits for its probes."""
    compared, job = compared_on(bench.fabric), all_to_all(bench.fabric)
    bench.fabric.mute()
    for server in compared.values():
        cost_of(server, *job)
    time.sleep(PORT_WORD_SECONDS)
    costs = {name: cost_of(server, *job) for name, server in compared.items()}
    bench.fabric.mute(False)
    add_costs(bench.node, "the job again, if no port answers probes", costs)
    bench.table.add("a job of 8 ranks, if no port answers probes", **{
        name: f"{rounded(1000 * cost['seconds'], 2)} ms" for name, cost in costs.items()})
    bench.goal(costs["ours"]["seconds"] <= 1.5 * costs["none"]["seconds"],
               "if no port answers probes, a job waits at most 1.5 times as long as with no daemon")


def slow_sa(bench):
    """Stock is left out: it asks one at a time, and would take two minutes."""
    cells = {}
    for name, server in ("none", servers.NoDaemon(bench.fabric)), ("ours", bench.ours.restart()):
        server.host.fault("sa-delay", 500)
        figures = server.load("cold", "-d", 256, "-c", 64, "-t", 600, "-w", 60, may_fail=True)
        server.host.fault("sa-delay", 0)
        cells[name] = f"{figures['bad_status']:.0f} fail, done in {figures['seconds']:.1f} s"
    bench.table.add("64 clients want 256 paths from an SA that takes 500 ms", **cells)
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
    add_costs(bench.large, "first all-to-all job, requests / packets", {
        name: cost_of(server, *all_to_all(fabric)) for name, server in compared_on(fabric).items()})
