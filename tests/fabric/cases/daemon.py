"""The daemon as a program: its sockets, lock, log, detaching, reloading and administration."""
import contextlib
import os
import re
import signal
import socket
import stat

from bed import BUILD, STOCK, acm, expect, wait_until
from bed.fabric import read_file, short_path

IBACM = f"{BUILD}/ibacm"
OPTIONS, ADDRESSES = "/etc/rdma/ibacm_opts.cfg", "/etc/rdma/ibacm_addr.cfg"
USER = 12345


def client_names(host):
    """Those in /run, each with the target that it has if it is a link."""
    names = ("ibacm-unix.sock", "ibacm.sock", "ibacm-tcp.port", "ibacm.port")
    paths = {name: host.file(f"/run/{name}") for name in names}
    return {name: os.readlink(path) if os.path.islink(path) else None
            for name, path in paths.items() if os.path.lexists(path)}


def tcp_listeners(host):
    return [line.split()[3] for line in host.run("ss", "-Hltn").stdout.splitlines()]


def stock_acme(host, *words):
    return host.run(f"{STOCK}/usr/bin/ib_acme", "-f", "l", "-d", "10", *words).stdout


@contextlib.contextmanager
def detached(host, *words):
    host.run(IBACM, *words, timeout=60)
    pid = host.ctl_json("status")["daemon"]["pid"]
    try:
        yield pid
    finally:
        os.kill(pid, signal.SIGTERM)
        wait_until(lambda: not os.path.exists(f"/proc/{pid}/exe"), "the daemon to end")


def test_server_modes(fabric):
    tcp = {"ibacm-tcp.port": None, "ibacm.port": "/run/ibacm-tcp.port"}
    host = fabric.start("server_mode loop")
    expect((client_names(host), tcp_listeners(host)), (tcp, ["127.0.0.1:6125"]))
    expect(read_file(host.file("/run/ibacm-tcp.port")), "6125\n")
    assert "dlid: 10\n" in stock_acme(host, "-S", "127.0.0.1")
    assert "authentication" not in host.log()

    # The same port again at once, though a connection that the daemon closed still lingers.
    host.run("bash", "-c", "exec 3<>/dev/tcp/127.0.0.1/6125; printf %016d 0 >&3; cat <&3")
    assert host.run("ss", "-Htn", "state", "time-wait", "sport", "6125").stdout
    host.start("server_mode open")
    expect((client_names(host), tcp_listeners(host)), (tcp, ["0.0.0.0:6125"]))
    assert "dlid: 10\n" in stock_acme(host, "-S", host.ip)
    assert "no authentication" in host.log()

    host.start("server_mode loop", "server_port 7000", "acme_plus_kernel_only yes")
    expect((client_names(host), tcp_listeners(host)), ({"ibacm-tcp.port": None}, ["127.0.0.1:7000"]))
    assert "dlid: 10\n" in stock_acme(host, "-S", "127.0.0.1")

    # librdmacm would prefer a port file that a killed daemon has left.
    host.start("server_mode loop")
    os.kill(host.pid, signal.SIGKILL)
    host.start()
    expect((client_names(host), tcp_listeners(host)),
           ({"ibacm-unix.sock": None, "ibacm.sock": None}, []))
    os.kill(host.pid, signal.SIGKILL)
    host.start("acme_plus_kernel_only true")
    expect(client_names(host), {"ibacm-unix.sock": None})
    assert "dlid: 10\n" in stock_acme(host)

    host.stop()
    expect((host.rig("status").stdout, client_names(host)), ("exited 0\n", {}))


def test_librdmacm_finds_a_socket_only_where_the_options_ask_for_one(fabric):
    host, no_ips = fabric.host(2), "support_ips_in_addr_cfg 0"
    host.run(f"{STOCK}/usr/bin/ib_acme", "-O", "-D", "/run")
    generated = [line for line in read_file(host.file("/run/ibacm_opts.cfg")).splitlines()
                 if line.startswith(("acme_plus_kernel_only", "server_mode", "support_ips"))]
    assert "acme_plus_kernel_only no" in generated, generated
    for lines, is_offered in (([no_ips], False), ([no_ips, *generated], False),
                              ([no_ips, "librdmacm_socket yes"], True),
                              (["support_ips_in_addr_cfg 1"], True),
                              (["support_ips_in_addr_cfg 1", "librdmacm_socket no"], False),
                              (["librdmacm_socket yes", "acme_plus_kernel_only yes"], False),
                              (["server_mode loop", "librdmacm_socket no"], False)):
        host.start(*lines)
        expect(bool({"ibacm.sock", "ibacm.port"} & set(client_names(host))), is_offered, lines)


def test_a_second_daemon_is_refused(fabric):
    host = fabric.start()
    for flag in "-P", "-D":
        second = host.run(IBACM, flag, check=False, timeout=60)
        assert second.returncode and "already running" in second.stderr, second
    expect(read_file(host.file("/run/ibacm.pid")), f"{host.pid}\n", "the lock file")
    expect(host.resolve(acm.by_lid(10)).dlid, 10)
    host.ctl("status")

    host.start("lock_file /run/elsewhere.pid")
    expect(read_file(host.file("/run/elsewhere.pid")), f"{host.pid}\n", "the lock file")


def test_detaching_with_no_files(fabric):
    host = fabric.host(2)
    with detached(host) as pid:
        expect(os.getsid(pid), pid, "session")
        expect(read_file(host.file("/run/ibacm.pid")), f"{pid}\n", "the lock file")
        expect(host.resolve(acm.by_name("node2-1")).dgid, host.gid)
    first = read_file(host.file("/var/log/ibacm.log"))
    with detached(host, "-D"):
        both = read_file(host.file("/var/log/ibacm.log"))
    assert first and both.startswith(first) and both != first, "the log was not appended to"
    expect(os.listdir(host.file("/etc/rdma")), [], "files written")


def test_a_failed_start_shows_in_the_exit_status(fabric):
    host = fabric.host(2)
    for line, cause in (("lock_file /run/absent/ibacm.pid", "/run/absent/ibacm.pid"),
                        ("provider_lib_path /run/absent", "provider_lib_path")):
        result = host.run(IBACM, "-O", host.write(OPTIONS, line), check=False, timeout=60)
        assert result.returncode == 1 and cause in result.stderr, result
        expect(client_names(host), {})
    result = host.run(IBACM, uid=USER, check=False)
    assert result.returncode == 1 and "root" in result.stderr, result
    expect(host.run(IBACM, "--no-such-flag", check=False).returncode, 2)


def test_a_wrong_value_does_not_stop_the_start(fabric):
    host = fabric.start("sa_depth 0", "retries many")
    expect(host.resolve(acm.by_lid(10)).dlid, 10)
    assert f"{OPTIONS}:5: " in host.log(), host.log()


def test_reload(fabric):
    host = fabric.start()
    [worker], original = host.workers(), read_file(host.file(OPTIONS))
    renamed = acm.by_name("renamed", source="renamed")
    with host.connect() as client:
        host.write(ADDRESSES, "renamed ibsim0 1 default\n")
        os.rename(f"{host.directory}/acm.log", f"{host.directory}/acm.log.1")
        os.kill(host.pid, signal.SIGHUP)
        expect(wait_until(lambda: client.ask(renamed).path, "the new name").dlid, 2)
        expect(client.ask(acm.by_name("node2")).status, acm.ESRCADDR, "the old name")
        assert "reloaded" in host.log()

        host.write(ADDRESSES, "node2 ibsim0 1 default\nbroken ibsim0 257 default\n")
        refused = host.ctl("reload", check=False)
        assert refused.returncode and f"{ADDRESSES}:2: " in refused.stdout + refused.stderr, refused
        expect(client.ask(renamed).status, acm.OK, "the name from before the bad file")

        host.write(ADDRESSES, "renamed ibsim0 1 default\n")
        host.write(OPTIONS, re.sub("provider_lib_path .*", "", original) +
                   "provider_lib_path /run/mistyped\n")
        refused = host.ctl("reload", check=False)
        assert refused.returncode and "no provider" in refused.stdout + refused.stderr, refused

        host.write(OPTIONS, original + "server_port 7000\n")
        assert any("server_port" in note for note in host.ctl_json("reload")["notes"])
        expect(host.workers(), [worker], "the worker, while its own options are the same")

        host.write(OPTIONS, original + "timeout 1234\n")
        host.ctl("reload")
        wait_until(lambda: set(host.workers()) - {worker}, "a worker with the new options")
        expect(client.ask(acm.by_lid(10)).path, host.saquery(10))


def test_only_root_administers(fabric):
    host = fabric.start()
    workers, admin = host.workers(), host.file("/run/ibacm-admin.sock")
    expect(host.ask(acm.by_lid(10), uid=USER).status, acm.OK)
    expect(stat.S_IMODE(os.stat(admin).st_mode), 0o600)
    for words in ("restart", "ibacmp"), ("stop", "ibacmp"), ("reload",), ("flush",):
        expect(host.ctl(*words, uid=USER, check=False).returncode, 4, words)

    # The daemon checks for itself, whatever the socket's mode.
    os.chmod(admin, 0o666)
    assert host.ctl("restart", "ibacmp", uid=USER, check=False).returncode
    with short_path(admin) as address, socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as peer:
        os.seteuid(USER)
        try:
            peer.connect(address)
        finally:
            os.seteuid(0)
        peer.settimeout(30)
        while peer.recv(4096):  # until it is turned away
            pass
    expect(host.workers(), workers)
