"""The bed itself: it keeps the machine out of sight, and its faults really happen."""
import os
import re
import socket
import struct

from bed import BUILD, acm, case, expect, wait_until, wire
from bed.fabric import short_path


def test_hosts_see_only_the_simulated_adapter(fabric):
    host = fabric.host(2)
    expect(sorted(os.listdir(host.file("/dev/infiniband"))), ["umad0", "uverbs0"])
    expect(os.listdir(host.file("/sys/class/infiniband")), ["ibsim0"])
    expect(os.listdir(host.file("/etc/rdma")), [])
    for directory in "/run", "/dev", "/etc", "/var/log", "/sys/class":
        assert not os.path.samefile(host.file(directory), directory), directory
    expect(len(host.run("ip", "-o", "link", "show", "up").stdout.splitlines()), 1, "interfaces")


@case(hosts=1000)
def test_a_table_arrives_whole(fabric):
    def table(*flags):
        output = host.run("saquery", "PR", "--sgid", host.gid, *flags, check=False).stdout
        return {int(lid) for lid in re.findall(r"dlid\.+(\d+)", output)}

    host = fabric.host(2)
    expect(set(range(1, 1001)) - table(), set(), "missing LIDs")
    expect(host.counts()["tables"], 1, "tables")
    # The request; 1,036 records of 64 bytes, 200 bytes to a segment; and the acknowledgements.
    expect(host.counts()["sa_packets"], 1 + 332 + 7, "packets")
    host.fault("sa-drop-tables", 1)
    expect(table("-t", 100), set())
    expect(host.saquery(9).dlid, 9)


@case(hosts=16, partitions="Blue=0x10 : 0x2c90300000005=limited, 0x2c90300000007=full, "
                           "0x2c90300000009=limited ;")
def test_live_ports_answer_probes_by_lid_gid_and_partition(fabric):
    host = fabric.host(2)

    def answers(lid, number, pkey=0xffff):
        output = host.run(f"{BUILD}/fabric/prober", lid, acm.node_gid(number), pkey).stdout
        return {"answered\n": True, "silent\n": False}[output]

    assert answers(9, 9) and answers(1, 1) and answers(3, 3, 0x10)
    assert not answers(9, 10), "another port's LID"
    assert not answers(500, 9), "a LID that nobody has"
    assert not answers(9, 9, 0x10), "outside the partition"
    assert not answers(4, 4, 0x10), "two limited members"
    fabric.host(9).change_lid(500)
    assert answers(500, 9) and not answers(9, 9)
    fabric.sm("stop")
    fabric.sim('Unlink "node10"')
    fabric.host(11).mute()
    expect([answers(number, number) for number in (10, 11, 12)], [False, False, True])
    fabric.mute()
    assert not answers(12, 12)
    fabric.mute(False)
    assert answers(11, 11)
    expect({number: count for number, count in fabric.probes_at().items() if count},
           {1: 1, 3: 1, 4: 1, 9: 4, 11: 2, 12: 2})
    expect((host.counts()["probes"], host.counts()["probes_answered"]), (14, 6))


@case(hosts=16)
def test_a_report_that_nobody_answers_fails(fabric):
    """A vendor's provider may subscribe to traps."""
    host, timeout_ms = fabric.host(2), 30000
    set_inform_info = struct.pack("!BBBB12xH38x", 1, 3, 2, 2, 3)
    any_lid = struct.pack("!16xH4xBBHHII", 0xffff, 1, 1, 0xffff, wire.OUT_OF_SERVICE, 0x100, 0xffffff)
    with short_path(host.file("/run/rig/umad.sock")) as address, \
            socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as umad:
        umad.connect(address)
        umad.send(struct.pack("=8xI52x", timeout_ms) + (set_inform_info + any_lid).ljust(256, b"\0"))
        expect(umad.recv(320)[67:70], b"\x81\0\0", "the method and the status")
    fabric.host(9).link(False)
    wait_until(lambda: fabric.sa_counts()["failed_reports"], "a Report to fail")


def test_tools_reach_ibsim_and_the_sa_directly(fabric):
    host = fabric.host(7)
    assert re.search(r"^Lid:\.+7$", host.rig("direct", "smpquery", "portinfo", 7).stdout, re.M)
    assert re.search(r"dlid\.+9$", host.rig("direct", "saquery", "--src-to-dst", "7:9").stdout, re.M)


def test_faults_reach_stock(fabric):
    fabric.host(3).start(daemon="stock")
    host = fabric.start("timeout 200", "retries 0", daemon="stock")
    with wire.Wire(fabric) as tap:
        expect(host.await_path(acm.by_name("node3")), host.saquery(3))
        # The tap's copy of the answer can come before its copy of the request.
        request = wait_until(lambda: (d := tap.receive()).dest_qp == wire.MULTICAST_QPN and d,
                             "a packet to the group")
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
