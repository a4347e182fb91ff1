"""The bed itself: it keeps the machine out of sight, and its faults really happen."""
import os

from bed import acm, expect, wait_until, wire


def test_hosts_see_only_the_simulated_adapter(fabric):
    host = fabric.host(2)
    expect(sorted(os.listdir(host.file("/dev/infiniband"))), ["umad0", "uverbs0"])
    expect(os.listdir(host.file("/sys/class/infiniband")), ["ibsim0"])
    expect(os.listdir(host.file("/etc/rdma")), [])
    for directory in "/run", "/dev", "/etc", "/var/log", "/sys/class":
        assert not os.path.samefile(host.file(directory), directory), directory
    expect(len(host.run("ip", "-o", "link", "show", "up").stdout.splitlines()), 1, "interfaces")


def test_faults_reach_stock(fabric):
    fabric.host(3).start(daemon="stock")
    host = fabric.start("timeout 200", "retries 0", daemon="stock")
    with wire.Wire(fabric) as tap:
        expect(host.await_path(acm.by_name("node3")), host.saquery(3))
        request = tap.receive()
        expect((request.slid, request.sgid, request.payload[24:29]), (2, host.gid, b"node3"))

    host.sa(False)
    expect(host.ask(acm.by_lid(10)).path, None)
    host.sa(True)
    host.fault("sa-patch", 56 + 40, "0777", 1)
    expect(host.resolve(acm.by_gid(acm.node_gid(11))).dlid, 0x777)
    host.fault("sa-status", 0x300, 1)
    expect(host.ask(acm.by_lid(12)).status, acm.ENODATA)

    joins = host.counts()["joins"]
    fabric.host(20).change_lid(0x500)
    expect(host.saquery(20).dlid, 0x500)
    wait_until(lambda: host.counts()["joins"] > joins, "a join after the SM's restart")
    fabric.host(21).link(False)
    expect(host.saquery(21), None)
    fabric.host(21).link(True)
    expect(host.saquery(21).dlid, 21)
