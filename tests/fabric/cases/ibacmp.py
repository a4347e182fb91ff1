"""The default provider: its sources of answers, its peers, and what it costs the SA."""
import contextlib
import re
import struct

from bed import acm, case, expect, wait_until, wire

QUICK = "timeout 300", "retries 1"


def test_recovers_when_the_sa_was_down_at_start(fabric):
    peer, host = fabric.host(3).start(), fabric.host(2)
    host.sa(False)
    host.start(*QUICK, join=False)
    expect(host.ask(acm.by_lid(10)).status, acm.ETIMEDOUT)
    expect(host.ask(acm.by_name("node3")).status, acm.ETIMEDOUT)
    expect(host.resolve(acm.by_name("node2")).dlid, 2)
    host.sa(True)
    expect(peer.await_path(acm.by_name("node2", source="node3"), 60).dlid, 2)
    expect(host.resolve(acm.by_name("node3")), host.saquery(3))
    expect(host.resolve(acm.by_lid(10)), host.saquery(10))


def test_paths_resolve_without_the_group(fabric):
    fabric.host(3).start()
    host = fabric.start(*QUICK, "min_rate 300", join=False)
    expect(host.resolve(acm.by_lid(10)), host.saquery(10))
    expect(host.ask(acm.by_name("node3")).status, acm.ETIMEDOUT)
    wait_until(lambda: "check min_mtu, min_rate" in host.log(), "advice in the log")


def test_an_unknown_name_delays_only_its_caller(fabric):
    fabric.host(3).start()
    host = fabric.start("resolve_depth 1", "timeout 60000")
    with contextlib.ExitStack() as stack:
        tap = stack.enter_context(wire.Wire(fabric))
        for number in range(8):
            stack.enter_context(host.connect()).send(acm.by_name(f"nobody{number}"))
        wait_until(lambda: b"nobody" in tap.receive().payload, "a search to start")
        host.ctl("flush")
        expect(host.resolve(acm.by_name("node3")).dlid, 3)


def interoperate(fabric, protocol):
    options = f"route_prot {protocol}", "timeout 500", "retries 0"
    stock = fabric.host(3).start(*options, daemon="stock")
    ours = fabric.start(*options)
    for restarted in None, ours, stock:
        if restarted:
            restarted.start(*options, daemon="stock" if restarted is stock else "")
        found = {}
        for asker, peer in (ours, stock), (stock, ours):
            by_name = asker.await_path(acm.by_name(peer.name, source=asker.name))
            expect(asker.await_path(acm.by_ip(peer.ip, source=asker.ip)), by_name)
            expect((by_name.dgid, by_name.dlid), (peer.gid, peer.number))
            found[asker] = by_name._replace(dgid=0, sgid=0, dlid=0, slid=0)
        expect(found[ours], found[stock], "the rest of the path")
    ours.stop()
    # By the time this fails, stock has read all that we sent.
    expect(stock.ask(acm.by_name("nobody", source=stock.name)).status, acm.ETIMEDOUT)
    expect(re.findall(r"acmp_\w+: ERROR.*", stock.log()), [])
    return ours


def test_stock_peer_with_routes_from_the_sa(fabric):
    interoperate(fabric, "sa")


def test_stock_peer_with_routes_from_peers(fabric):
    expect(interoperate(fabric, "acm").counts()["path_queries"], 0)


def claim(name, group, wanted):
    header = struct.pack("!BBBBHHQBBBBB3x", 1, 0x2C, 1, 1, 0, 1, 7, 1, 64, 1, 64, 1)
    body = struct.pack("64s64s16s", wanted.encode(), name.encode(), acm.packed(group))
    return (header + body).ljust(256, b"\0")


def test_a_flood_from_peers_costs_no_memory_and_no_entry(fabric):
    fabric.host(3).start()
    with wire.Wire(fabric) as tap:
        host = fabric.start()
        right = host.resolve(acm.by_name("node3"))
        seen = wait_until(lambda: (d := tap.receive()).dest_qp == wire.MULTICAST_QPN and d,
                          "a packet to the group")

    def flood(names):
        """The answer to a request after every 200 shows that the provider has read them."""
        with wire.Wire(fabric) as tap:
            for count, name in enumerate(names, 1):
                packet = claim(name, seen.dgid, "nobody" if count % 200 else host.name)
                tap.send(host, wire.Datagram(packet, seen.dlid, seen.dgid, 50, acm.node_gid(50)))
                while not count % 200 and tap.receive().dlid != 50:
                    pass

    empty = host.memory_kb()
    flood(f"first-{n}" for n in range(17000))
    full = host.memory_kb()
    flood(f"later-{n}" for n in range(17000))
    assert host.memory_kb() - full < (full - empty) / 4, (empty, full, host.memory_kb())
    queries = host.counters().address_queries
    expect(host.resolve(acm.by_name("node3")), right)
    assert host.counters().address_queries - queries <= 1, "at most a routine check"

    flood(["node3"] * 200)
    for _ in range(20):
        expect(host.resolve(acm.by_name("node3")), right, "after a false claim")


def route_file(lid_of):
    sections = []
    for number in 2, 10, 11, 12:
        guid = int.from_bytes(acm.packed(acm.node_gid(number))[8:])
        sections.append(f'Channel Adapter {guid:#018x}, base LID {lid_of(number)}, "n", port 1\n' +
                        "".join(f"{lid_of(n):#06x} : 5 : 4 : 3\n" for n in (2, 10, 11, 12)))
    return "\n".join(sections)


def test_preloaded_files_answer_without_the_fabric(fabric):
    host = fabric.host(2)
    options = (
        "addr_preload acm_hosts", "route_preload opensm_full_v1", *QUICK,
        "addr_data_file " + host.write("/etc/rdma/hosts", f"Far {acm.node_gid(10)}\n"
                                       f"10.7.7.7 {acm.node_gid(11)}\nmore {acm.node_gid(30)}\n"),
        "route_data_file " + host.write("/etc/rdma/routes", route_file(lambda n: n)))
    requests = [acm.by_name("far"), acm.by_ip("10.7.7.7", source=host.ip), acm.by_lid(12),
                acm.by_gid(acm.node_gid(12))]
    stock_paths = list(map(host.start(*options, daemon="stock").await_path, requests[2:]))
    host.start(*options)
    paths = list(map(host.resolve, requests))
    expect([(path.dlid, path.sl) for path in paths], [(10, 5), (11, 5), (12, 5), (12, 5)])
    expect(paths[2:], stock_paths)
    expect(host.resolve(acm.by_name("more")), host.saquery(30))
    counters = host.counters()
    expect((counters.address_queries, counters.route_queries), (0, 1))

    fabric.host(10).link(False)
    wait_until(lambda: host.ask(requests[0]).status == acm.ENODATA, "no data", 15)
    fabric.host(11).change_lid(0x400)
    wait_until(lambda: host.ask(requests[1]).path == host.saquery(11), "the new LID", 15)


def test_a_preloaded_table_answers_without_single_queries(fabric):
    host = fabric.start("route_preload sa")

    def preloaded():
        return [entry["path"]["dlid"] for entry in host.ctl_json("cache")["entries"]
                if entry["source"] == "sa_table"]

    for round_ in range(2):
        lids = wait_until(preloaded, "the table")
        before = host.counters().route_queries
        for lid in lids:
            expect(host.resolve(acm.by_lid(lid)).dlid, lid)
        expect(host.counters().route_queries, before)
        expect(host.resolve(acm.by_lid(100)), host.saquery(100))
        if not round_:
            host.ctl("flush")
            fabric.sm("restart")


@case(osm_args="--lmc 2 --reassign_lids", hosts=16)
def test_each_lid_of_a_port_has_its_own_path(fabric):
    host = fabric.start()
    base = host.saquery(10, "--slid", "0")
    for offset in 2, 0, 1:
        path = host.resolve(acm.by_lid(base.dlid + offset, slid=base.slid + offset))
        expect((path.dgid, path.dlid, path.slid), (base.dgid, base.dlid + offset, base.slid + offset))
    expect(host.resolve(acm.by_lid(base.dlid + 3)).dlid, base.dlid + 3)
    expect(host.resolve(acm.by_gid(base.dgid)), base)
