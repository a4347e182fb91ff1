"""Loading providers, and what one that misbehaves costs the rest."""
import array
import os
import re
import shutil
import socket

from bed import BUILD, STOCK, acm, expect, wait_until
from bed.load import BusyClients
from bed.providers import (PUPPET_LID, STEADY_LID, built, install, obey, require_death,
                           start_puppet, start_with)

MALFORMED = ("short", "no-body", "huge", "type", "direction", "admin", "rename", "wrong-socket",
             "page", "one-fd", "many-fds", "call-fds", "call-no-fd")
FORGED = "future-answer", "done", "endpoint"


def broker_files(host):
    return len(os.listdir(f"/proc/{host.pid}/fd"))


def test_bad_ipc_ends_only_that_worker(fabric):
    host = start_puppet(fabric)
    broker, steady, files = host.pid, host.provider("steady")["pid"], broker_files(host)
    for kind in MALFORMED:
        require_death(host, f"ipc-{kind}", "malformed or unexpected")
    for kind in FORGED:
        require_death(host, f"ipc-{kind}", "that it was not given")
    require_death(host, "ipc-version", "protocol violation")
    # Both read as the end of the socket. The puppet stays, so the daemon has to end it.
    require_death(host, "ipc-empty", "killed by signal 9")
    require_death(host, "ipc-close", "killed by signal 9")
    expect((host.pid, host.provider("steady")["pid"]), (broker, steady), "processes")
    wait_until(lambda: broker_files(host) <= files, "the broker to hold no more files than before")


def test_the_broker_opens_only_what_was_given(fabric):
    host = start_puppet(fabric)
    expect(obey(host, "call-device").path.dlid - PUPPET_LID, 19, "ENODEV for another's device")
    expect(obey(host, "call-port").path.dlid - PUPPET_LID, 19, "ENODEV for another's port")
    expect(obey(host, "call-file").path.dlid - PUPPET_LID, 1, "EPERM for a file not in use")
    expect(obey(host, "call-qkey").path.dlid - PUPPET_LID, 9, "EBADF for what is no device")


def test_a_request_that_kills_two_workers_fails(fabric):
    host = start_puppet(fabric)
    require_death(host, "crash", "signal 11")
    expect(host.log().count("[puppet] about to crash"), 2, "last words in the log")
    require_death(host, "exit", "exited with status 0")


def test_answers_are_filtered_and_may_come_from_any_thread(fabric):
    host = start_puppet(fabric, "timeout 100", "retries 0")
    with host.connect() as client:
        for order in "twice", "stranger", "thread", "nothing":
            expect(client.ask(acm.by_name(order)).path.dlid, PUPPET_LID, order)
        expect(client.ask(acm.by_name("ignore")).status, acm.ETIMEDOUT)
    expect(host.provider("puppet")["failures"], 0, "failures")


def test_a_hung_provider_is_replaced(fabric):
    host = start_puppet(fabric, "timeout 20000")
    require_death(host, "hang", "no heartbeat")


def test_a_provider_that_always_crashes_backs_off_while_another_serves(fabric):
    host = start_with(fabric, ["ibacmp", "unloadable"])
    serving, lids = host.provider()["pid"], iter(range(10, 10 ** 6))

    def pauses():
        lid = 3 + next(lids) % 100
        expect(host.resolve(acm.by_lid(lid, acm.QUERY_SA)).dlid, lid)
        return re.findall(r"unloadable.*next try in (\d+) ms", host.log())

    wait_until(lambda: len(pauses()) >= 5, "five pauses")
    expect(pauses()[:5], ["100", "200", "400", "800", "1600"])
    assert "last words of a constructor" in host.log()
    expect((host.provider()["pid"], host.provider()["failures"]), (serving, 0))


def test_requests_fail_at_once_during_a_back_off(fabric):
    host = start_with(fabric, ["crasher", "steady"], "timeout 60000")
    wait_until(lambda: host.provider("crasher")["state"] == "backoff", "a back-off")
    expect(host.ask(acm.by_lid(5)).status, acm.ENOTCONN)
    assert host.ctl("restart", "crasher", check=False).returncode == 1
    expect(host.provider("steady")["failures"], 0, "the other's failures")


def test_a_provider_is_named_by_path_and_its_duplicate_refused(fabric):
    host = fabric.host(2)
    path = install(host, "/run/vendor/lib/libsteady.so.1.0.0", "steady")
    install(host, "/run/providers/libtwin.so", "steady")
    host.write("/run/providers/libtext.so", "not a library\n")
    shutil.copyfile(f"{BUILD}/fabric/standin.so", host.file("/run/providers/libother.so"))
    host.start("provider_lib_path /run/providers", f"provider {path} default", join=False)
    expect(host.await_path(acm.by_lid(5)).dlid, STEADY_LID)
    expect(host.provider("steady")["file"], path)
    for name, cause in (("twin", "duplicate"), ("text", "cannot load /run/providers/libtext.so"),
                        ("other", "no provider_query")):
        wait_until(lambda: cause in (host.provider(name)["last_failure"] or ""), f"{name} to fail")
    expect(host.provider("twin")["state"], "stopped")


def test_a_build_runs_from_a_private_home(fabric):
    home = f"{fabric.directory}/home"
    os.makedirs(f"{home}/build/prov")
    for file in "ibacm", "ibacm-monitor", "ibacm-reader", "ibacm-worker", "prov/libibacmp.so":
        shutil.copy(f"{BUILD}/{file}", f"{home}/build/{file}")
    os.chown(home, 1234, 1234)
    os.chmod(home, 0o700)
    for mode in 0o755, 0o600:
        os.chmod(f"{home}/build/prov/libibacmp.so", mode)
        host = fabric.start(daemon=f"{home}/build/ibacm")
        host.ctl("restart", "ibacmp")
        expect(host.await_path(acm.by_lid(9)), host.saquery(9), f"the path, at mode {mode:o}")
        with open(f"/proc/{host.provider()['pid']}/maps") as file:
            expect("memfd:provider" in file.read(), mode == 0o600, "a copy is in use")


def test_stocks_provider_runs_in_the_sandbox(fabric):
    fabric.host(3).start()
    hosts = fabric.host(2).write("/run/private/hosts", f"listed {acm.node_gid(30)}\n")
    os.chmod(fabric.host(2).file(hosts), 0o600)
    host = fabric.start(f"provider_lib_path {STOCK}/libdir/ibacm", "addr_preload acm_hosts",
                        f"addr_data_file {hosts}")
    with open(f"/proc/{host.provider()['pid']}/maps") as file:
        assert os.path.realpath(built("ibacmp")) not in file.read()
    for request, number in ((acm.by_name("node3"), 3), (acm.by_ip(acm.node_ip(3)), 3),
                            (acm.by_gid(acm.node_gid(20)), 20), (acm.by_lid(21), 21)):
        expect(host.await_path(request), host.saquery(number))
    expect(host.resolve(acm.by_name("listed")).dlid, 30)
    expect(host.ask(acm.by_lid(0x4000)).status, acm.ENODATA)
    assert host.counters().route_queries >= 4

    # A port that has been down has left its groups, and this provider joins only when told to.
    joins = host.counts()["joins"]
    host.link(False)
    wait_until(lambda: host.ask(acm.by_lid(22)).status == acm.ESRCADDR, "the port to close")
    host.link(True)
    wait_until(lambda: host.counts()["joins"] > joins, "a new join")
    expect(host.await_path(acm.by_lid(22)), host.saquery(22))
    expect(host.provider()["failures"], 0, "failures")


def test_clients_cannot_hand_the_broker_descriptors(fabric):
    host = start_puppet(fabric)
    can_refuse = tuple(map(int, re.findall(r"\d+", os.uname().release)[:2])) >= (6, 16)
    with host.connect() as client, open(os.devnull) as null:
        client.ask(acm.by_lid(5))
        files = broker_files(host)
        rights = socket.SOL_SOCKET, socket.SCM_RIGHTS, array.array("i", [null.fileno()] * 200)
        try:
            client.socket.sendmsg([acm.by_lid(5)], [rights])
            assert not can_refuse, "the kernel was not told to refuse them"
            expect(client.receive().status, acm.OK)
        except PermissionError:
            assert can_refuse
        assert broker_files(host) <= files


def test_stocks_provider_comes_through_flaps_with_queries_in_flight(fabric):
    """Its handlers run on a second thread, and race with the closing of their endpoint."""
    host = fabric.start(f"provider_lib_path {STOCK}/libdir/ibacm")

    def exchange(client, chance):
        lid = chance.randrange(3, 100)
        reply = client.ask(acm.by_lid(lid, acm.QUERY_SA))
        assert reply.status or reply.path.dlid == lid, reply

    with BusyClients(host, 16, exchange) as clients:
        for _ in range(8):
            host.event("client_reregister")
            clients.await_progress()
            host.link(False)
            clients.await_progress()
            host.link(True)
            expect(host.await_path(acm.by_lid(9, acm.QUERY_SA)).dlid, 9)
    expect(host.provider()["failures"], 0, "failures")
