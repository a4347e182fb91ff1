"""What one node costs the SA. The unit tests follow it over hours, on a simulated clock."""
import collections
import concurrent.futures
import contextlib
import os
import signal

from bed import acm, case, expect, wait_until
from bed.fabric import read_file

OPTIONS = "/etc/rdma/ibacm_opts.cfg"


def ask_together(host, lists):
    """One client for each list of requests. Returns the lists of replies."""
    def rank(client, requests):
        with client:
            return [client.ask(request) for request in requests]

    clients = [host.connect() for _ in lists]
    with concurrent.futures.ThreadPoolExecutor(len(lists)) as pool:
        return list(pool.map(rank, clients, lists))


def job(host, peers, ranks=8):
    """Every rank asks for every peer, as rdma_cm does. Returns the number of path requests."""
    before = host.counts()["path_queries"]
    orders = [peers[start:] + peers[:start]
              for start in (n * len(peers) // ranks for n in range(ranks))]
    replies = ask_together(host, [
        [acm.by_gid(acm.node_gid(peer), sgid=host.gid, pkey=0xffff) for peer in order]
        for order in orders])
    for order, answers in zip(orders, replies):
        expect([reply.path and reply.path.dlid for reply in answers], order, "LIDs")
    return host.counts()["path_queries"] - before


def subscriptions(host):
    return host.run("saquery", "IIR", check=False).stdout.count("InformInfoRecord dump")


@contextlib.contextmanager
def rejoining(host):
    joins = host.counts()["joins"]
    yield
    wait_until(lambda: host.counts()["joins"] > joins, "the daemon to join again", seconds=60)
    host.await_path(acm.by_lid(1, acm.QUERY_SA))


@case(hosts=1000, alone=True)
def test_a_day_of_all_to_all_jobs(fabric):
    host, everyone, costs = fabric.start(), list(range(3, 993)), {}

    def is_aged():
        return host.ctl_json("cache", acm.node_gid(500))["entries"][0]["age_ms"] > 5100

    costs["first", 130] = job(host, everyone)
    wait_until(is_aged, "the paths to be due for checks", pause=0.5)
    costs["later", 16] = job(host, everyone, ranks=2)
    with rejoining(host):
        fabric.sm("restart")
    costs["after a new SM", 16] = job(host, everyone)
    with rejoining(host):
        host.link(False)
        host.link(True)
    costs["after a flap", 16] = job(host, everyone)
    costs["subscriptions", 0] = subscriptions(host)
    figures = "; ".join(f"{what} {cost} (goal {goal})" for (what, goal), cost in costs.items())
    print(figures)
    assert all(cost <= goal for (_, goal), cost in costs.items()), figures

    for peers in range(100, 900, 40), range(3, 23):
        tables = host.counts()["tables"]
        job(host.start(), list(peers))
        expect(host.counts()["tables"], tables, "tables after a job with 20 peers")


@case(hosts=16)
def test_subscriptions_end(fabric):
    for way in "an option", "a stop", "the next run":
        host = fabric.start()
        wait_until(lambda: subscriptions(host) == 2, "the subscriptions")
        if way == "an option":
            host.write(OPTIONS, read_file(host.file(OPTIONS)) + "sa_notices no\n")
            host.ctl("reload")
        elif way == "a stop":
            host.stop()
        else:
            for pid in reversed(host.processes()):
                with contextlib.suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGSTOP)
            for pid in host.processes():
                with contextlib.suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)
            expect(subscriptions(host), 2, "after a crash")
            host.start("sa_notices no")
        wait_until(lambda: not subscriptions(host), f"{way} to end them", pause=0.3)


@case(hosts=300)
def test_an_sa_that_slows_to_500_ms_causes_no_timeout(fabric):
    for tables in "yes", "no":
        host = fabric.start(f"sa_tables {tables}")
        host.resolve(acm.by_lid(1))
        host.fault("sa-delay", 500)
        replies = ask_together(host, [[acm.by_lid(3 + 4 * client + n) for n in range(4)]
                                      for client in range(64)])
        statuses = collections.Counter(reply.status for some in replies for reply in some)
        expect(dict(statuses), {acm.OK: 256}, f"statuses with sa_tables {tables}")
        host.fault("sa-delay", 0)
