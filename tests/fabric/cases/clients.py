"""What the broker does for clients by itself: turns, late readers, partitions and its names."""
import fcntl
import os
import resource
import signal
import struct
import termios

from bed import BUILD, acm, expect, wait_until
from bed.fabric import read_file

ROUGH, OTHER = 20001, 20002
MANY_NAMES = "node2 ibsim0 1 default\n" + "".join(f"svc{n} ibsim0 1 default\n" for n in range(900))
LIST = acm.message(opcode=acm.EP_QUERY, data=b"\1")
BLUE = "Blue=0x10 : 0x0002c90300000005=full, 0x0002c90300000007=full ;"


def unread(client):
    return struct.unpack("i", fcntl.ioctl(client.socket, termios.FIONREAD, bytes(4)))[0]


def daemon(host):
    return host.ctl_json("status")["daemon"]


def test_librdmacm_gets_one_reply_to_each_request_however_late_it_reads(fabric):
    host = fabric.start("librdmacm_socket yes")
    with host.connect(path="/run/ibacm.sock") as client:
        client.send(acm.message(acm.path(dlid=11), tid=0) + acm.message(acm.path(dlid=12), tid=0))
        wait_until(lambda: unread(client) >= 2 * 88, "both replies")
        client.send(acm.message(acm.path(dlid=13), tid=0))
        expect([client.receive().path.dlid for _ in range(3)], [11, 12, 13])


def test_other_clients_may_send_unnumbered_requests_ahead(fabric):
    host = fabric.start()
    host.fault("sa-delay", 300)
    with host.connect() as client:
        client.send(acm.message(acm.path(dlid=10), tid=0))
        wait_until(lambda: unread(client) or daemon(host)["requests_in_flight"], "the first request")
        client.send(acm.message(acm.path(dlid=11), tid=0))
        expect([client.receive().path.dlid for _ in range(2)], [10, 11])


def test_replies_that_nobody_reads_pin_little_memory(fabric):
    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))
    host = fabric.start(addresses=MANY_NAMES)
    host.resolve(acm.by_lid(10))
    short, long = ([host.connect(uid=ROUGH) for _ in range(1000)] for _ in range(2))
    for client in short:
        client.send(acm.by_lid(10) * 500)
    for client in long:
        client.send(LIST * 30)
    wait_until(lambda: all(map(unread, short + long)), "every connection to get a reply")
    wait_until(lambda: daemon(host)["lease_hits"] == daemon(host)["lease_hits"], "replies to stop")
    assert max(map(unread, short)) <= 16 * 88, max(map(unread, short))
    assert sum(map(unread, long)) < 256 * 65536, sum(map(unread, long))
    with host.connect(uid=OTHER) as client:
        client.send(LIST)
        assert b"svc899" in client.socket.recv(65536), "the list did not come in one piece"


def test_users_take_turns_and_not_connections(fabric):
    host = fabric.start("log_level 2")
    request = acm.by_lid(10, slid=999)  # which the broker refuses by itself
    crowd, single = [host.connect(uid=ROUGH) for _ in range(40)], host.connect(uid=OTHER)
    wait_until(lambda: daemon(host)["clients"] == 41, "the connections to be accepted")
    os.kill(host.pid, signal.SIGSTOP)
    wait_until(lambda: "(stopped)" in read_file(f"/proc/{host.pid}/status"), "the broker to stop")
    for client in crowd:
        client.send(request * 2)
    single.send(request * 5)
    os.kill(host.pid, signal.SIGCONT)
    for client in crowd * 2 + [single] * 5:
        expect(client.receive().status, acm.ESRCADDR)
    served = [str(OTHER) in line.split("looked up")[0] for line in host.log().splitlines()
              if "user 2000" in line and "looked up" in line]
    expect(sum(served[:12]), 5, "the single connection's share of the first replies")


def test_a_request_that_names_no_partition_tries_each(fabric):
    with open(f"{fabric.directory}/partitions.conf", "w") as file:
        file.write(f"Default=0x7fff : ALL=limited, SELF=full ;\n{BLUE}\n")
    fabric.sm("restart")
    host = fabric.start(join=False)
    for request in acm.by_lid(3), acm.by_gid(acm.node_gid(3)):
        expect(host.await_path(request).pkey & 0x7fff, 0x10)
        before = host.counts()["path_queries"]
        expect((host.resolve(request).dlid, host.counts()["path_queries"]), (3, before))
    expect(host.resolve(acm.by_lid(1)).pkey & 0x7fff, 0x7fff)
    expect(host.ask(acm.by_lid(3, pkey=0x7fff)).status, acm.ENODATA)
    expect(host.ask(acm.by_lid(50)).status, acm.ENODATA)


def test_a_frozen_worker_loses_its_leases_and_then_its_place(fabric):
    host, request = fabric.start(), acm.by_lid(10, acm.NODELAY)
    host.await_path(request)
    [old] = host.workers()
    os.kill(old, signal.SIGSTOP)
    wait_until(lambda: host.ask(request).status, "its leases to stop")
    assert "hung" not in host.log(), "they stopped only with the worker"
    expect(host.resolve(acm.by_lid(10)).dlid, 10)
    assert old not in host.workers() and "hung" in host.log()


def test_a_host_that_is_named_later_goes_by_that_name(fabric):
    host, wrapper = fabric.host(2), f"{fabric.directory}/no-address-file"
    with open(wrapper, "w") as file:
        file.write(f"#!/bin/sh\nrm /etc/rdma/ibacm_addr.cfg\nexec {BUILD}/ibacm -P\n")
    os.chmod(wrapper, 0o755)
    host.start(daemon=wrapper)
    for name in "renamed", "n" * 63:
        host.run("hostname", name)
        expect(host.await_path(acm.by_name(name, source=name)).dlid, 2)
    assert "too long" in host.ctl("status", check=False).stdout
