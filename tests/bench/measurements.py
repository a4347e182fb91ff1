"""The rows of the benchmark. Each function adds its own to the table."""
import contextlib
import os
import signal
import statistics
import time

import servers
from bed import acm
from servers import FIRST_DESTINATION, PEER, interleave
from table import Ratio, speed

SMALL, LARGE = 990, 10000  # destinations
SLICE = ("-t", 0.06, "-n", 1000000)
BATCH = 25
IDLE_SECONDS = 20
WORKER_HEALTHY_SECONDS = 0.3  # after which a death is not an early one, and brings no back-off


class Bench:
    def __init__(self, table, fabric, floor, rounds):
        self.table, self.fabric, self.floor, self.rounds = table, fabric, floor, rounds
        self.ours, self.stock = servers.ours(fabric), servers.stock(fabric)
        self.slow_rounds = max(2, rounds // 4)  # for what takes a restart

    def warm(self, **more):
        """The servers to compare, freshly started, with every destination cached."""
        daemons = {"ours": self.ours, "stock": self.stock, **more}
        for daemon in daemons.values():
            daemon.restart().fill(SMALL)
        return {**daemons, "floor": self.floor}

    def against_floor(self, case, figures, goal=None, ours="ours"):
        ratio = Ratio(figures[ours], figures["floor"])
        self.table.add(case, speed(figures[ours]), speed(figures.get("stock")),
                       speed(figures["floor"]), f"{ratio} of the floor",
                       f"{goal} of the floor" if goal else "", ratio >= goal if goal else None)


def cached(bench):
    compared = bench.warm(forwarding=servers.forwarding(bench.fabric))
    for clients, mode in ("1 client", "latency"), ("64 clients", "throughput"):
        figures = interleave(compared, bench.rounds,
                             lambda server: server.load(mode, "-d", SMALL, *SLICE))
        bench.against_floor(f"cached, {clients}", figures, 0.85)
        bench.against_floor(f"the same without leases, {clients}", figures, ours="forwarding")
    compared["forwarding"].host.stop()


def idle_connections(bench):
    compared = bench.warm()
    for count in 900, 10000:
        if count > 1000:
            del compared["stock"]  # it cannot take that many
        with contextlib.ExitStack() as held:
            for server in compared.values():
                held.enter_context(server.idle_connections(count))
            figures = interleave(compared, bench.rounds,
                                 lambda server: server.load("latency", "-d", SMALL, *SLICE))
        bench.against_floor(f"cached, {count:,} idle connections", figures, 0.85)


def storm(bench):
    figures = interleave(bench.warm(), 3 * bench.rounds,
                         lambda server: server.load("storm", "-d", SMALL))
    bench.against_floor("256 clients connect, resolve and leave", figures, 0.85)


def by_ip(bench):
    peer = bench.fabric.host(PEER).start()
    compared = bench.warm()
    for daemon in bench.ours, bench.stock:
        daemon.host.await_path(acm.by_ip(peer.ip))
    for case, names_source in ("with", True), ("without", False):
        figures = interleave(compared, bench.rounds, lambda server: server.load(
            "latency", "-I", "-l", PEER, *(("-s", server.number) if names_source else ()), *SLICE))
        of_floor = Ratio(figures["ours"], figures["floor"])
        of_stock = Ratio(figures["ours"], figures["stock"])
        bench.table.add(f"cached by IP, {case} a source",
                        *(speed(figures[name]) for name in ("ours", "stock", "floor")),
                        f"{of_floor} of the floor, {of_stock:.2f} times stock",
                        "0.8 of the floor, ahead of stock", of_floor >= 0.8 and of_stock > 1)
    peer.stop()


def uncached(bench):
    deep = servers.deep_stock(bench.fabric)
    compared = {"ours": bench.ours, "stock": bench.stock, "deep": deep}
    for clients, label, goal in (64, "64 clients", 3), (1, "1 client", 0.8):
        figures = interleave(compared, bench.slow_rounds,
                             lambda daemon: daemon.restart().fill(SMALL, clients))
        ratio = Ratio(figures["ours"], figures["stock"])
        bench.table.add(f"{SMALL} uncached paths, {label}", speed(figures["ours"]),
                        speed(figures["stock"]), "", f"{ratio} times stock", f"{goal} times stock",
                        ratio >= goal)
        if compared.pop("deep", None):
            bench.table.add("the same, stock with `sa_depth 64`", speed(figures["ours"]),
                            speed(figures["deep"]), "",
                            f"{Ratio(figures['ours'], figures['deep'])} times stock")
    deep.host.stop()


def one_question(bench):
    def queries(daemon):
        host = daemon.restart().host
        host.fault("sa-delay", 100)  # so that every client asks before the answer is in
        before = host.counts()["path_queries"]
        daemon.load("cold", "-c", 64, "-d", 1, "-n", 64)
        host.fault("sa-delay", 0)
        return host.counts()["path_queries"] - before

    ours, stock = queries(bench.ours), queries(bench.stock)
    bench.table.add("SA queries when 64 clients want one uncached path", str(ours), str(stock),
                    goal="1", met=ours == 1)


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
    bench.table.add("worker killed, until its successor's first answer", f"{typical:.1f} ms",
                    "no recovery", "", f"{max(times):.1f} ms at worst", "under 50 ms", typical < 50)


def idle(bench):
    hosts = [daemon.host for daemon in bench.warm().values() if daemon is not bench.floor]
    before = [host.wakeups() for host in hosts]
    time.sleep(IDLE_SECONDS)
    rates = [(host.wakeups() - count) / IDLE_SECONDS for host, count in zip(hosts, before)]
    bench.table.add("wake-ups when idle", *(f"{rate:.2f}/s" for rate in rates), goal="at most 1/s",
                    met=rates[0] <= 1)


def large(bench, large_fabric):
    """A fabric of 10,000 hosts, beside that of 1,000."""
    ours, stock = servers.ours(large_fabric).restart(), servers.stock(large_fabric).restart()
    empty_kb = {daemon: daemon.resident_kb() for daemon in (ours, stock)}
    most = LARGE - 1000
    filled = [[ours.fill(most, 8)], [stock.fill(LARGE, 8)]]
    bench.table.add(f"uncached, 8 clients, {LARGE:,} hosts", *map(speed, filled))

    # OpenSM itself slows down on a larger fabric, so here both caches are filled from one SA.
    starter = servers.Daemon(large_fabric, 4).restart()
    batches = {daemon: iter(range(FIRST_DESTINATION + most, FIRST_DESTINATION + LARGE, BATCH))
               for daemon in (ours, starter)}
    cold = interleave({"large": ours, "small": starter}, (LARGE - most) // BATCH,
                      lambda daemon: daemon.load("cold", "-l", next(batches[daemon]), "-d", BATCH))
    ratio = Ratio(cold["large"], cold["small"], "cpu_us_per_req")
    bench.table.add(f"uncached, 1 client, the last 1,000 of {LARGE:,}", speed(cold["large"]), "", "",
                    f"{ratio} of the CPU time of the first 1,000", "flat: at most 1.1", ratio <= 1.1)

    full_kb = {daemon: daemon.resident_kb() for daemon in (ours, stock)}
    each = [1024 * (full_kb[daemon] - empty_kb[daemon]) / LARGE for daemon in (ours, stock)]
    bench.table.add(f"memory for each of {LARGE:,} cached paths",
                    *(f"{size:.0f} bytes" for size in each), goal="under 300 bytes",
                    met=each[0] < 300)
    bench.table.add("resident memory in all, at that point",
                    *(f"{size / 1024:.1f} MiB" for size in full_kb.values()))

    bench.ours.restart().fill(SMALL)
    ours.fill(LARGE)  # renews the leases that have run out meanwhile
    warm = interleave({"small": bench.ours, "large": ours, "stock": stock}, bench.rounds,
                      lambda daemon: daemon.load(
                          "latency", "-d", SMALL if daemon is bench.ours else LARGE, *SLICE))
    ratio = Ratio(warm["large"], warm["small"])
    bench.table.add(f"cached, 1 client, {LARGE:,} hosts", speed(warm["large"]),
                    speed(warm["stock"]), "", f"{ratio} of the rate with 1,000 hosts",
                    "flat: at least 0.9", ratio >= 0.9)


ON_SMALL_FABRIC = (cached, idle_connections, storm, by_ip, uncached, one_question, recovery, idle)
