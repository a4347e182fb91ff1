"""The rows of the benchmark. Each function adds its own to a table, and checks its goals."""
import contextlib
import os
import signal
import statistics
import time

import sa_costs
import servers
from bed import acm
from bed.jobs import PORT_WORD_SECONDS
from servers import FIRST_DESTINATION, PEER, interleave
from table import Ratio, Table, speed

SMALL, LARGE = 990, 10000  # destinations
SLICE = ("-t", 0.06, "-n", 1000000)
BATCH = 25
IDLE_SECONDS = 10
WORKER_HEALTHY_SECONDS = 0.3  # after which a death is not an early one, and brings no back-off
OF_STOCK_UNCACHED = 0.9
OF_BASELINE = 0.95  # a build's ratio to itself strays that far


class Bench:
    def __init__(self, directory, fabric, floor, rounds, baseline):
        self.directory, self.fabric, self.floor, self.rounds = directory, fabric, floor, rounds
        self.ours, self.stock = servers.ours(fabric), servers.stock(fabric)
        self.none = servers.NoDaemon(fabric)
        self.baseline = {"baseline": servers.baseline(fabric, baseline)} if baseline else {}
        self.slow_rounds = max(2, rounds // 4)  # for what takes a restart
        self.table = Table("case", none="no daemon", stock="stock", ours="ours", floor="floor",
                           ratio="ours, compared")
        self.node, self.profile = sa_costs.node_table(), sa_costs.profile_table()
        self.large = sa_costs.node_table("one node among 10,010")
        self.goals = []

    def goal(self, met, text):
        self.goals.append((met, text))

    def warm(self, **more):
        """The servers to compare, freshly started, with every destination cached."""
        daemons = {"ours": self.ours, "stock": self.stock, **self.baseline, **more}
        for daemon in daemons.values():
            daemon.restart().fill(SMALL)
        return {**daemons, "floor": self.floor}

    def compare(self, case, figures, base, least=None):
        """Adds a row of speeds, with ours as a ratio to that of `base`."""
        ratio = Ratio(figures["ours"], figures[base])
        words = {"floor": "of the floor", "stock": "times stock", "none": "times no daemon"}[base]
        self.table.add(case, ratio=f"{ratio} {words}",
                       **{name: speed(figures[name]) for name in self.table.columns
                          if name in figures})
        if least:
            self.goal(ratio >= least, f"{case}: at least {least} {words} ({ratio:.2f})")
        if "baseline" in figures:
            ratio = Ratio(figures["ours"], figures["baseline"])
            self.goal(ratio >= OF_BASELINE, f"{case}: no loss from the baseline, {ratio}")


def hits(server, mode, destinations=SMALL):
    """A pass that is not measured comes first, and has each port confirm its path."""
    server.fill(destinations)
    return server.load(mode, "-d", destinations, *SLICE)


def cached(bench):
    compared = bench.warm(forwarding=servers.forwarding(bench.fabric), none=bench.none)
    for clients, mode in ("1 client", "latency"), ("64 clients", "throughput"):
        figures = interleave(compared, bench.rounds, lambda server: hits(server, mode))
        bench.compare(f"cached, {clients}", figures, "floor")
        figures.pop("baseline", None)
        bench.compare(f"cached, {clients}, with stock's provider",
                      {**figures, "ours": figures["forwarding"]}, "floor")
    compared["forwarding"].host.stop()


def confirmed(bench):
    def after_a_pause(server):
        time.sleep(PORT_WORD_SECONDS if server is bench.ours else 0)
        return server.fill(SMALL)

    bench.warm()
    figures = interleave({"none": bench.none, "stock": bench.stock, "ours": bench.ours},
                         bench.slow_rounds, after_a_pause)
    bench.compare("cached, but the port must be probed", figures, "none")


def idle_connections(bench):
    compared = bench.warm()
    for count in 900, 10000:
        if count > 1000:
            del compared["stock"]  # it cannot take that many
        with contextlib.ExitStack() as held:
            for server in compared.values():
                held.enter_context(server.idle_connections(count))
            figures = interleave(compared, bench.rounds, lambda server: hits(server, "latency"))
        bench.compare(f"cached, {count:,} idle connections", figures, "floor")


def storm(bench):
    figures = interleave(bench.warm(), 3 * bench.rounds,
                         lambda server: server.fill(SMALL) and server.load("storm", "-d", SMALL))
    bench.compare("256 clients connect, resolve and leave", figures, "floor")


def by_ip(bench):
    peer = bench.fabric.host(PEER).start()
    compared = bench.warm()
    for daemon in compared.values():
        if daemon is not bench.floor:
            daemon.host.await_path(acm.by_ip(peer.ip))
    for case, names_source in ("with", True), ("without", False):
        figures = interleave(compared, bench.rounds, lambda server: server.load(
            "latency", "-I", "-l", PEER, *(("-s", server.number) if names_source else ()), *SLICE))
        bench.compare(f"cached by IP, {case} a source", figures, "floor")
    peer.stop()


def uncached(bench):
    deep, singly = servers.deep_stock(bench.fabric), servers.without_tables(bench.fabric)
    compared = {"none": bench.none, "ours": bench.ours, "stock": bench.stock, "singly": singly,
                "deep": deep, **bench.baseline}
    for clients, label, least in (64, "64 clients", 3), (1, "1 client", OF_STOCK_UNCACHED):
        figures = interleave(compared, bench.slow_rounds,
                             lambda daemon: daemon.restart().fill(SMALL, clients))
        bench.compare(f"{SMALL} uncached paths, {label}", figures, "stock", least)
        figures["ours"] = figures["singly"]
        figures.pop("baseline", None)  # it has tables
        bench.compare(f"{SMALL} uncached paths, {label}, no table", figures, "stock", min(least, 1))
        if compared.pop("deep", None):
            bench.compare("the same, and stock with `sa_depth 64`",
                          {**figures, "stock": figures["deep"]}, "stock")
    deep.host.stop()
    singly.host.stop()


def one_question(bench):
    def queries(server):
        host = server.restart().host
        host.fault("sa-delay", 100)  # so that every client asks before the answer is in
        before = host.counts()["path_queries"]
        server.load("cold", "-c", 64, "-d", 1, "-n", 64)
        host.fault("sa-delay", 0)
        return host.counts()["path_queries"] - before

    ours = queries(bench.ours)
    bench.table.add("queries when 64 clients want one uncached path", none=queries(bench.none),
                    stock=queries(bench.stock), ours=ours)
    bench.goal(ours == 1, "64 clients that want one path cause one query")


def recovery(bench):
    """Each question is new, so that no lease can answer in the successor's place."""
    host, times = bench.ours.restart().host, []
    with host.connect() as client, servers.pinned(servers.MEASURED_CPU):
        for lid in range(FIRST_DESTINATION, FIRST_DESTINATION + bench.rounds):
            time.sleep(WORKER_HEALTHY_SECONDS)
            [worker] = host.workers()
            start = time.perf_counter()
            os.kill(worker, signal.SIGKILL)
            reply = client.ask(acm.by_lid(lid))
            times.append(1000 * (time.perf_counter() - start))
            assert reply.path and reply.path.dgid == acm.node_gid(lid), reply
    typical = statistics.median(times)
    bench.table.add("worker killed, until the next answer", stock="no recovery",
                    ours=f"{typical:.1f} ms, {max(times):.1f} at worst")
    bench.goal(typical < 50, "a killed worker's successor answers within 50 ms")


def idle(bench):
    hosts = [bench.warm()["ours"].host, bench.stock.host]
    time.sleep(3)  # for the status reports that follow a job
    before = [host.wakeups() for host in hosts]
    time.sleep(IDLE_SECONDS)
    ours, stock = ((host.wakeups() - count) / IDLE_SECONDS for host, count in zip(hosts, before))
    bench.table.add("wake-ups when idle", stock=f"{stock:.2f}/s", ours=f"{ours:.2f}/s")
    bench.goal(ours <= 1, "at most one wake-up a second when idle")


def large(bench):
    with servers.fabric(bench.directory, FIRST_DESTINATION - 1 + LARGE) as fabric:
        sa_costs.on_large_fabric(bench, fabric)
        large_cache(bench, fabric)


def large_cache(bench, fabric):
    """Without tables, so that the cache grows one path at a time."""
    ours, stock = servers.without_tables(fabric).restart(), servers.stock(fabric).restart()
    empty_kb = {daemon: daemon.resident_kb() for daemon in (ours, stock)}
    most = LARGE - 1000
    ours.fill(most, 8)
    stock.fill(LARGE, 8)

    # OpenSM itself slows down on a larger fabric, so here both caches are filled from one SA.
    starter = servers.without_tables(fabric, 4).restart()
    batches = {daemon: iter(range(FIRST_DESTINATION + most, FIRST_DESTINATION + LARGE, BATCH))
               for daemon in (ours, starter)}
    cold = interleave({"large": ours, "small": starter}, (LARGE - most) // BATCH,
                      lambda daemon: daemon.load("cold", "-l", next(batches[daemon]), "-d", BATCH))
    ratio = Ratio(cold["large"], cold["small"], "cpu_us_per_req")
    bench.table.add(f"uncached, `sa_tables no`, the last 1,000 of {LARGE:,}",
                    ours=speed(cold["large"]), ratio=f"{ratio} of the CPU time of the first 1,000")
    bench.goal(ratio <= 1.1, f"a miss costs no more with a full cache ({ratio:.2f})")

    full_kb = {daemon: daemon.resident_kb() for daemon in (ours, stock)}
    each = {daemon: 1024 * (full_kb[daemon] - empty_kb[daemon]) / LARGE for daemon in full_kb}
    bench.large.add(f"memory with {LARGE:,} cached paths", **{
        name: f"{full_kb[daemon] / 1024:.1f} MiB, {each[daemon]:.0f} bytes a path"
        for name, daemon in (("ours", ours), ("stock", stock))})
    bench.goal(each[ours] < 300, "under 300 bytes for each path")

    bench.ours.restart().fill(SMALL)
    warm = interleave({"small": bench.ours, "large": ours, "stock": stock}, bench.rounds,
                      lambda daemon: hits(daemon, "latency", SMALL if daemon is bench.ours else LARGE))
    ratio = Ratio(warm["large"], warm["small"])
    bench.table.add(f"cached, 1 client, {LARGE:,} hosts", ours=speed(warm["large"]),
                    stock=speed(warm["stock"]), ratio=f"{ratio} of the rate with 1,000 hosts")
    bench.goal(ratio >= 0.9, f"a hit costs no more with a full cache ({ratio:.2f})")


ALL = (cached, confirmed, idle_connections, storm, by_ip, uncached, recovery, idle, sa_costs.sa_cost,
       sa_costs.qos, sa_costs.trickle, sa_costs.mute, one_question, sa_costs.slow_sa,
       sa_costs.tables, large)
