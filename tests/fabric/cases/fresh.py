"""Every form of request follows a change, and no bad answer is kept. See also freshness.py."""
import contextlib
import os
import signal
import time

from bed import acm, case, expect, wait_until
from bed.jobs import PORT_WORD_SECONDS

QUICK = "timeout 300", "retries 1"
ADDRESS_SECONDS = 1  # after which a learnt address is confirmed before it is used


def asks_only_for_paths(host):
    """A query that was out before this one has been answered by then, and its sequel sent."""
    def others():
        counts = host.counts()
        return counts["sa_requests"] - counts["path_queries"]

    before = others()
    host.await_path(acm.by_lid(100, acm.QUERY_SA))
    return others() == before


def forms(peer):
    return acm.by_name(peer.name), acm.by_ip(peer.ip, source="10.0.0.2"), acm.by_gid(peer.gid)


def test_a_peer_is_unplugged_and_returns(fabric):
    peer = fabric.host(3).start()
    host = fabric.start(*QUICK)
    for request in *forms(peer), acm.by_lid(3), acm.by_lid(20):
        host.await_path(request)

    fabric.host(20).link(False)
    peer.link(False)
    time.sleep(PORT_WORD_SECONDS)
    expect([host.ask(acm.by_lid(lid)).status for lid in (20, 3)], [acm.ENODATA] * 2)
    for request in forms(peer):
        expect(host.ask(request).path, None)

    peer.link(True)
    for request in *forms(peer), acm.by_lid(3):
        expect(host.await_path(request), host.saquery(3))


def test_lids_change(fabric):
    peer = fabric.host(3).start()
    host = fabric.start(*QUICK)
    for request in *forms(peer), acm.by_lid(3):
        expect(host.await_path(request).dlid, 3)

    peer.change_lid(0x300)
    time.sleep(PORT_WORD_SECONDS)
    for request in forms(peer):
        expect(host.await_path(request).dlid, 0x300)
    expect(host.ask(acm.by_lid(3)).status, acm.ENODATA)

    host.change_lid(0x200)
    time.sleep(PORT_WORD_SECONDS)
    for request in forms(peer):
        expect(host.await_path(request), host.saquery(3))
    expect(host.saquery(3).slid, 0x200)


def test_the_sm_moves(fabric):
    host = fabric.start(*QUICK)
    cached = host.resolve(acm.by_lid(20))
    fabric.sm("stop")
    expect(host.resolve(acm.by_lid(20)), cached)
    expect(host.ask(acm.by_lid(21)).path, None)

    fabric.sm("start", on=5)
    expect(host.await_path(acm.by_lid(21)), host.saquery(21))
    expect(host.resolve(acm.by_lid(20)), cached)


@case(partitions="Blue=0x10 : 0x0002c90300000005=full, 0x0002c90300000007=full ;")
def test_a_peer_leaves_the_partition(fabric):
    names = "node{0} ibsim0 1 default\nblue{0} ibsim0 1 0x8010\n"
    peer = fabric.host(3).start(addresses=names.format(3))
    host = fabric.start(*QUICK, addresses=names.format(2))
    expect(host.await_path(acm.by_name("blue3", source="blue2")).pkey, 0x8010)
    expect(host.resolve(acm.by_gid(peer.gid, pkey=0x8010)).pkey, 0x8010)

    fabric.set_partition(0x8010, [2])
    time.sleep(PORT_WORD_SECONDS)
    expect(host.ask(acm.by_gid(peer.gid, pkey=0x8010)).status, acm.ENODATA)
    expect(host.ask(acm.by_name("blue3", source="blue2")).path, None)
    expect(host.await_path(acm.by_name("node3")), host.saquery(3))


def test_an_address_moves_and_goes(fabric):
    def holds(host, *more):
        host.write("/etc/rdma/addresses.cfg",
                   "".join(f"{name} ibsim0 1 default\n" for name in (host.name, *more)))
        host.ctl("reload")

    old, new = (fabric.host(n).start(addresses=f"node{n} ibsim0 1 default\n") for n in (3, 4))
    host = fabric.start(*QUICK)
    requests = acm.by_name("service"), acm.by_ip("10.9.9.9", source=host.ip)
    holds(old, "service", "10.9.9.9")
    for request in requests:
        expect(host.await_path(request).dlid, 3)

    holds(old)
    holds(new, "service", "10.9.9.9")
    time.sleep(ADDRESS_SECONDS)
    expect([host.resolve(request).dlid for request in requests], [4, 4], "the new holder")

    for pid in new.pid, *new.workers():
        with contextlib.suppress(ProcessLookupError):  # a worker ends with its broker
            os.kill(pid, signal.SIGKILL)
    holds(old, "service", "10.9.9.9")
    time.sleep(ADDRESS_SECONDS)
    expect([host.resolve(request).dlid for request in requests], [3, 3], "after that one died")

    holds(old)
    time.sleep(ADDRESS_SECONDS)
    expect([host.ask(request).status for request in requests], [acm.ETIMEDOUT] * 2)


@case(qos=True)
def test_qos_class_and_service_id_select_the_sl(fabric):
    fabric.host(3).start()
    host = fabric.start()
    for _ in "from the SA", "from the cache":
        for fields, sl in ({}, 0), ({"service": 0x1001}, 1), ({"service": 0x1002}, 2), \
                ({"qos": 7}, 3), ({"service": 0x1003}, 0):
            hinted = acm.message(acm.name(acm.SOURCE, "node2"), acm.name(acm.DEST, "node3"),
                                 acm.path(**fields))
            for request in acm.by_lid(10, **fields), hinted:
                path = host.resolve(request)
                expect((path.sl, path.service), (sl, fields.get("service", 0)), fields)
    expect(host.counters().route_queries, 10)

    host.start("service_id_routing no")
    expect([host.resolve(acm.by_lid(10, service=n)).sl for n in (0x1001, 0x1002)], [0, 0])


def test_service_ids_share_a_path_when_qos_is_off(fabric):
    host = fabric.start()
    before = host.counters().route_queries
    for service in range(0x1060000, 0x1060040):
        expect(host.resolve(acm.by_lid(10, service=service)).service, service)
    expect(host.counters().route_queries - before, 1)


def test_bad_replies_from_the_sa_are_errors_and_are_not_cached(fabric):
    host = fabric.start(*QUICK)
    wait_until(lambda: asks_only_for_paths(host), "the queries of the start to end")
    record = 56
    faults = [(("sa-status", 0x000c), acm.ENOTCONN), (("sa-status", 0x0100), acm.ENOMEM),
              (("sa-status", 0x0200), acm.EINVAL), (("sa-status", 0), acm.ENOTCONN),
              (("sa-patch", record + 40, "0777"), acm.ENOTCONN),  # another destination
              (("sa-patch", record + 42, "0777"), acm.ENOTCONN),  # another source
              (("sa-patch", record + 50, "8123"), acm.ENOTCONN)]  # another partition
    for lid, (fault, status) in enumerate(faults, 10):
        host.fault(*fault, 1)
        expect(host.ask(acm.by_lid(lid)).status, status, fault)
        expect(host.resolve(acm.by_lid(lid)), host.saquery(lid), fault)


def test_a_missing_name_is_remembered_for_a_while(fabric):
    host = fabric.start(*QUICK)
    expect(host.ask(acm.by_name("node3")).status, acm.ETIMEDOUT)
    started = time.monotonic()
    expect(host.ask(acm.by_name("node3")).status, acm.ETIMEDOUT)
    queries = host.counters().address_queries
    assert queries == 1 or time.monotonic() - started > 3, f"{queries} address queries"
    fabric.host(3).start()
    expect(host.await_path(acm.by_name("node3")), host.saquery(3))


def test_timeouts_of_zero_keep_nothing(fabric):
    fabric.host(3).start()
    for option, address_queries in ("route_timeout 0", range(2)), ("addr_timeout 0", [3]):
        host = fabric.start(option)
        for _ in range(3):
            expect(host.resolve(acm.by_name("node3")), host.saquery(3))
        counters = host.counters()
        expect(counters.route_queries, 3, option)
        assert counters.address_queries in address_queries, (option, counters)
