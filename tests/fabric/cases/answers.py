"""Answers that could go wrong or missing: the preload files, and an SA that is slow or silent."""
import time

from bed import acm, case, expect, wait_until

HOSTS = "addr_preload acm_hosts", "addr_data_file /run/hosts", "timeout 100", "retries 0"


def sources(host, destination):
    return [entry["source"] for entry in host.ctl_json("cache", destination)["entries"]]


def test_a_flush_keeps_the_hosts_file(fabric):
    host = fabric.host(2)
    host.write("/run/hosts", f"oss1 {acm.node_gid(50)}\n")
    wanted = host.start(*HOSTS).await_path(acm.by_name("oss1"))
    host.ctl("flush")
    expect(host.await_path(acm.by_name("oss1"), seconds=10), wanted)


def start_with_routes(fabric, **settings):
    host = fabric.host(2)
    rows = "".join(f"0x{lid:04X} : 0 : 4 : 3\n" for lid in range(1, 129))
    host.write("/run/routes", "".join(
        f"Channel Adapter 0x{acm.packed(acm.node_gid(lid))[8:].hex()}, base LID {lid}, "
        '"n", port 1\n' + rows * (lid == 2) for lid in range(1, 129)))
    return host.start("route_preload opensm_full_v1", "route_data_file /run/routes", **settings)


def test_a_route_file_does_not_bring_an_old_lid_back(fabric):
    host, request = start_with_routes(fabric), acm.by_gid(acm.node_gid(40))
    expect(host.resolve(request).dlid, 40)
    host.ctl("flush")
    expect(sources(host, acm.node_gid(40)), ["file"], "after a flush")
    fabric.host(40).change_lid(500)
    wait_until(lambda: host.await_path(request).dlid == 500, "the new LID", seconds=15)
    host.link(False)
    wait_until(lambda: host.ask(request).status, "our own link to go down")
    host.link(True)
    expect(host.await_path(request).dlid, 500, "the LID after our own link flapped")
    host.ctl("flush")
    host.ctl("reload")
    expect(host.await_path(request).dlid, 500, "the LID after a flush and a reload")
    host.ctl("restart", "ibacmp")
    expect(host.await_path(request).dlid, 500, "the LID in a new worker")


@case(partitions="Blue=0x10 : 0x0002c90300000005=full, 0x0002c90300000007=full ;")
def test_a_route_file_gives_no_path_outside_the_partition(fabric):
    host = start_with_routes(fabric, addresses="node2 ibsim0 1 default\nblue2 ibsim0 1 0x8010\n")
    expect(host.ask(acm.by_lid(50, pkey=0x8010)).status, acm.ENODATA)


@case(hosts=16)
def test_a_silent_sa_gets_two_queries_a_second_and_not_every_miss(fabric):
    host = fabric.start("timeout 500", "retries 20")
    cached = host.resolve(acm.by_lid(5))
    host.sa(False)
    expect(host.ask(acm.by_lid(6)).status, acm.ETIMEDOUT)
    queries, began = host.counters().route_queries, time.monotonic()
    expect({host.ask(acm.by_lid(lid)).status for lid in range(7, 16)}, {acm.ETIMEDOUT})
    trials = host.counters().route_queries - queries
    assert trials <= 1 + 2 * (time.monotonic() - began), f"{trials} queries"
    expect(host.resolve(acm.by_lid(5)), cached)
    host.sa(True)
    expect(host.await_path(acm.by_lid(7)), host.saquery(7))
