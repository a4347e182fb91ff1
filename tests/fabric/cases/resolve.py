"""Ordinary resolving, checked against the SA."""
import re
import sys

from bed import STOCK, TOP, acm, case, expect
from bed.fabric import read_file


def test_each_form_equals_the_sa(fabric):
    fabric.host(3).start()
    host = fabric.start()
    for request, number in ((acm.by_name("node3"), 3), (acm.by_ip("10.0.0.3"), 3),
                            (acm.by_ip("10.0.0.3", source=host.ip), 3), (acm.by_lid(100), 100),
                            (acm.by_gid(acm.node_gid(101)), 101)):
        wanted = host.saquery(number)
        expect(host.resolve(request), wanted, "from the fabric")
        expect(host.resolve(request), wanted, "from the cache")


def test_debians_ib_acme_equals_the_sa(fabric):
    fabric.host(3).start()
    host = fabric.start()
    for words, number in (("n -s node2 -d node3", 3), ("i -s 10.0.0.2 -d 10.0.0.3", 3),
                          ("i -d 10.0.0.3", 3), (f"g -d {acm.node_gid(70)}", 70), ("l -d 128", 128)):
        output = host.run(f"{STOCK}/usr/bin/ib_acme", "-v", "-f", *words.split()).stdout
        p = host.saquery(number)
        expect(dict(re.findall(r"^  (.+): (\S+)$", output, re.M)),
               {"dgid": p.dgid, "sgid": p.sgid, "dlid": str(p.dlid), "slid": str(p.slid),
                "flow label": hex(p.flow_hop >> 8), "hop limit": str(p.flow_hop & 255),
                "tclass": str(p.tclass), "reversible": str(p.numpath >> 7), "pkey": hex(p.pkey),
                "sl": str(p.sl), "mtu": str(p.mtu & 63), "rate": str(p.rate & 63),
                "packet lifetime": str(p.life & 63)}, words)
        assert "SA verification: success" in output, output


def test_a_host_with_ipv6_turned_off(fabric):
    fabric.host(3).start()
    fabric.host(2).run("sh", "-c", "cd /proc/sys/net/ipv6/conf || exit 0; echo 1 >all/disable_ipv6")
    host = fabric.start()
    expect(host.ask(acm.by_ip("2001:db8::3")).status, acm.ESRCADDR)
    expect(host.resolve(acm.by_ip("10.0.0.3")), host.saquery(3))


def replies_by_label(text):
    return dict(line.split(": ", 1) for line in text.splitlines() if line and line[0] != "#")


def test_replies_equal_stocks_but_for_the_listed_differences(fabric):
    stock, differences = (replies_by_label(read_file(f"{TOP}/tests/fabric/probe/{name}.txt"))
                          for name in ("stock", "differences"))
    for label, reply in differences.items():
        assert stock[label] != reply, f"{label} is no difference"
    fabric.host(3).start()
    host = fabric.start("timeout 500", "retries 1")
    ours = replies_by_label(
        host.run(sys.executable, f"{TOP}/tests/fabric/acmprobe.py", "/run/ibacm-unix.sock").stdout)
    expect(list(ours), list(stock), "the probe's cases")
    for label, reply in (stock | differences).items():
        expect(ours[label], reply, label)


def test_many_callers_cause_one_query(fabric):
    host = fabric.start()
    clients = [host.connect() for _ in range(64)]
    before = host.counts()["path_queries"]
    host.fault("sa-delay", 500)
    for client in clients:
        client.send(acm.by_lid(50))
    expect({client.receive().path.dlid for client in clients}, {50})
    expect(host.counts()["path_queries"] - before, 1, "path queries")


@case(partitions="Blue=0x12 : 0x2c90300000005=full, 0x2c90300000007=full ;")
def test_each_partition_is_an_endpoint(fabric):
    def addresses(name):
        return f"{name} ibsim0 1 default\n{name}-blue ibsim0 1 8012\n"

    fabric.host(3).start(addresses=addresses("node3"))
    host = fabric.start(addresses=addresses("node2"))
    blue = host.await_path(acm.by_name("node3-blue", source="node2-blue"))
    expect(blue, host.saquery(3, "--pkey", "0x8012"))
    expect(blue.pkey, 0x8012)
    expect(host.resolve(acm.by_lid(3, pkey=0x8012)), blue)
    expect(host.resolve(acm.by_lid(4, pkey=0xFFFF)).pkey, 0xFFFF)
    expect(host.ask(acm.by_lid(4, pkey=0x8012)).path, None, "a host outside the partition")
