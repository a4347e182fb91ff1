"""The daemon as two halves: a confined broker, and a monitor that stays root."""
import contextlib
import ctypes
import os
import re
import select
import shutil
import signal
import threading
import time

from bed import BUILD, acm, case, expect, wait_until
from bed.fabric import read_file
from bed.processes import BROKER_UID, has_ended, monitor_of, run_names, status_of
from bed.providers import PUPPET_LID, WORKER_UID, install, start_with

OPTIONS = "/etc/rdma/ibacm_opts.cfg"
PROGRAMS = "ibacm", "ibacm-monitor", "ibacm-reader", "ibacm-worker"
CAPABILITY_SETS = "CapInh", "CapPrm", "CapEff", "CapBnd", "CapAmb"
DAC_READ_SEARCH, KILL, SETGID, SETUID, NET_ADMIN, NET_RAW = 2, 5, 6, 7, 12, 13
FAN_CLOEXEC, FAN_CLASS_CONTENT, FAN_MARK_ADD, FAN_OPEN_PERM, AT_FDCWD = 1, 4, 1, 0x10000, -100
MONITOR_CAPABILITIES = {KILL, SETGID, SETUID, NET_ADMIN, NET_RAW}


def capabilities(pid):
    status = status_of(pid)
    return [{bit for bit in range(64) if int(status[kind][0], 16) >> bit & 1}
            for kind in CAPABILITY_SETS]


def uid_of(pid):
    [uid] = set(status_of(pid)["Uid"])
    return int(uid)


def open_files(pid):
    names = []
    for fd in os.listdir(f"/proc/{pid}/fd"):
        with contextlib.suppress(FileNotFoundError):  # closed meanwhile
            names.append(os.readlink(f"/proc/{pid}/fd/{fd}"))
    return names


def test_only_the_monitor_is_root(fabric):
    host = fabric.start()
    monitor, [worker] = monitor_of(host), host.workers()
    expect(host.processes(), [host.pid, monitor, worker])
    expect(list(map(uid_of, host.processes())), [BROKER_UID, 0, WORKER_UID], "users")
    broker = status_of(host.pid)
    expect((broker["Gid"], broker["Groups"]), ([str(BROKER_UID)] * 4, []), "the broker's groups")
    expect(capabilities(host.pid), [set()] * 5, "the broker's capabilities")
    expect(capabilities(monitor),
           [{SETGID, SETUID}, MONITOR_CAPABILITIES, MONITOR_CAPABILITIES, set(), set()])
    for pid in host.pid, monitor:
        expect((status_of(pid)["NoNewPrivs"], status_of(pid)["Seccomp"]), (["1"], ["2"]), pid)
        expect(os.readlink(f"/proc/{pid}/cwd"), "/")
    expect(os.stat(f"/proc/{host.pid}/status").st_uid, 0, "the owner of an undumpable process's files")
    expect(read_file(f"/proc/{monitor}/comm"), "ibacm-monitor\n")

    # Clients cost the monitor neither a descriptor nor a wake-up.
    host.await_path(acm.by_lid(10))
    before = open_files(monitor), status_of(monitor)["voluntary_ctxt_switches"]
    clients = [host.connect() for _ in range(20)]
    for lid, client in enumerate(clients, 5):
        expect(client.ask(acm.by_lid(lid)).path.dlid, lid)
    expect((open_files(monitor), status_of(monitor)["voluntary_ctxt_switches"]), before)


def test_if_either_half_dies_the_other_ends(fabric):
    for victim, how, status in ((0, signal.SIGKILL, 137), (0, signal.SIGTERM, 0),
                                (1, signal.SIGTERM, 0), (1, signal.SIGKILL, 1)):
        host = fabric.start()
        processes = [host.pid, monitor_of(host), *host.workers()]
        os.kill(processes[2], signal.SIGSTOP)  # a worker that cannot notice by itself
        os.kill(processes[victim], how)
        try:
            wait_until(lambda: all(map(has_ended, processes)), "every process to end")
        finally:
            if not has_ended(processes[2]):
                os.kill(processes[2], signal.SIGKILL)
        expect(host.rig("status").stdout, f"exited {status}\n", (victim, how))
        # Only root can remove them. The next start does, and meanwhile they refuse at once.
        if (victim, how) != (1, signal.SIGKILL):
            expect(run_names(host), [], "names left in /run")
    assert "ibacm-monitor was killed by signal 9" in host.log(), host.log()
    expect(fabric.start().resolve(acm.by_lid(10)).dlid, 10)


def test_a_start_waits_for_the_last_monitor_to_clean_up(fabric):
    host = fabric.start()
    monitor = monitor_of(host)
    os.kill(monitor, signal.SIGSTOP)
    os.kill(host.pid, signal.SIGKILL)
    wait_until(lambda: has_ended(host.pid), "the broker to end")
    host.run("sh", "-c", f'(sleep 0.5; kill -CONT {monitor}) & exec "$0"', f"{BUILD}/ibacm")
    try:
        assert has_ended(monitor)
        expect(host.await_path(acm.by_lid(10)).dlid, 10)
    finally:
        os.kill(int(read_file(host.file("/run/ibacm.pid"))), signal.SIGKILL)


def test_a_reload_may_name_new_files_that_only_root_can_read(fabric):
    host = fabric.start()
    hosts = host.write("/run/secret/hosts", f"hidden {acm.node_gid(10)}\n")
    provider = install(host, "/run/secret/libmine.so", "ibacmp")
    for path, mode in (hosts, 0o600), (provider, 0o600), ("/run/secret", 0o700), (OPTIONS, 0o600):
        os.chmod(host.file(path), mode)
    host.write(OPTIONS, f"""log_file /run/secret/log
        provider_lib_path /run/secret
        provider {provider} default
        addr_preload acm_hosts
        addr_data_file {hosts}""")
    host.ctl("reload")
    expect(host.await_path(acm.by_name("hidden")).dlid, 10)
    assert "reloaded" in read_file(host.file("/run/secret/log"))

    # A refused reload leaves the monitor with the files from before.
    host.write(OPTIONS, "retries many\nlog_file /run/secret/other\n")
    assert host.ctl("reload", check=False).returncode
    host.ctl("restart", "ibacmp")
    expect(host.await_path(acm.by_name("hidden")).dlid, 10)
    assert not os.path.exists(host.file("/run/secret/other"))


def test_a_build_runs_from_a_private_home_directory(fabric):
    host, home = fabric.host(2), "/run/home"
    host.write(f"{home}/options", "log_file log\naddr_preload acm_hosts\naddr_data_file hosts\n")
    host.write(f"{home}/hosts", f"first {acm.node_gid(10)}\n")
    install(host, f"{home}/build/prov/libibacmp.so", "ibacmp")
    for name in PROGRAMS:
        shutil.copy(f"{BUILD}/{name}", host.file(f"{home}/build"))
    host.run("chown", "-R", "12345", home)
    os.chmod(host.file(home), 0o700)

    host.run("env", "-C", home, "build/ibacm", "-O", "options")
    broker = int(read_file(host.file("/run/ibacm.pid")))
    try:
        expect(host.await_path(acm.by_name("first")).dlid, 10)
        expect(capabilities(monitor_of(host, broker))[1], MONITOR_CAPABILITIES | {DAC_READ_SEARCH})
        host.write(f"{home}/hosts", f"second {acm.node_gid(11)}\n")
        for name in PROGRAMS:  # as a new build would
            os.unlink(host.file(f"{home}/build/{name}"))
        host.ctl("reload")
        expect(host.await_path(acm.by_name("second")).dlid, 11)
        expect(capabilities(host.provider()["pid"]), [set()] * 5, "the worker's capabilities")
        assert "reloaded" in read_file(host.file(f"{home}/log"))
    finally:
        os.kill(broker, signal.SIGKILL)


def test_it_does_not_start_without_its_users(fabric):
    host = fabric.host(2)
    users = read_file(host.file("/etc/passwd"))
    for name in "ibacm-broker", "ibacm":
        host.write("/etc/passwd", re.sub(f"(?m)^{name}:.*\n", "", users))
        result = host.run(f"{BUILD}/ibacm", check=False)
        expect((result.returncode, run_names(host)), (1, []), f"without {name}")
        assert f"no user {name}; create it with `systemd-sysusers" in result.stderr, result
    host.write("/etc/passwd", users.replace(str(BROKER_UID), str(WORKER_UID)))
    assert "needs a uid of its own" in host.run(f"{BUILD}/ibacm", check=False).stderr


def test_detaching_lets_go_of_the_directory_and_the_streams(fabric):
    host = fabric.host(2)
    host.write(OPTIONS, "log_file /run/absent/log\n")
    # This returns only once every process has closed the pipes of its output.
    said = host.run("sh", "-c", 'exec "$0" 7</etc/passwd', f"{BUILD}/ibacm", timeout=60).stderr
    broker = int(read_file(host.file("/run/ibacm.pid")))
    try:
        assert "cannot open the log /run/absent/log" in said, said
        for pid in broker, monitor_of(host, broker):
            expect(os.readlink(f"/proc/{pid}/cwd"), "/")
            assert "/etc/passwd" not in open_files(pid)
    finally:
        os.kill(broker, signal.SIGKILL)


@case(alone=True)
def test_it_is_ready_though_a_provider_hangs(fabric):
    host = fabric.host(2)
    install(host, "/run/providers/libsleeper.so", "sleeper")
    host.write(OPTIONS, "provider_lib_path /run/providers\nprovider sleeper default\n")
    started = time.monotonic()
    host.run(f"{BUILD}/ibacm", timeout=60)
    took = time.monotonic() - started
    os.kill(int(read_file(host.file("/run/ibacm.pid"))), signal.SIGKILL)
    assert took < 10, took
    assert "not every provider is ready" in read_file(host.file("/var/log/ibacm.log"))


def test_a_umad_device_that_does_not_open_is_explained(fabric):
    host = fabric.host(2)
    node = host.file("/dev/infiniband/umad0")
    os.chown(node, 12345, 12345)
    host.start(join=False)
    wait_until(lambda: "umad device (Permission denied)" in host.log(), "the cause")
    assert "ib_umad" not in host.log()
    os.chown(node, 0, 0)
    expect(host.await_path(acm.by_lid(10)).dlid, 10)

    os.unlink(f"{host.directory}/class/infiniband_mad/abi_version")
    host.start(join=False)
    wait_until(lambda: "is ib_umad loaded?" in host.log(), "the question")


@contextlib.contextmanager
def slow_to_open(path):
    """Holds every open of the file, as a stalled NFS server would. Yields a wait for the first."""
    libc = ctypes.CDLL(None)
    held = libc.fanotify_init(FAN_CLASS_CONTENT | FAN_CLOEXEC, os.O_RDONLY)
    expect(libc.fanotify_mark(held, FAN_MARK_ADD, ctypes.c_uint64(FAN_OPEN_PERM), AT_FDCWD,
                              path.encode()), 0, "the result of fanotify_mark()")
    try:
        yield lambda: wait_until(lambda: select.select([held], [], [], 0)[0], f"an open of {path}")
    finally:
        os.close(held)


def test_a_file_that_is_slow_to_open_stops_nothing_else(fabric):
    host = fabric.host(2)
    hosts = host.write("/run/secret/hosts", f"a {acm.node_gid(10)}\n")
    os.chmod(host.file("/run/secret"), 0o700)
    start_with(fabric, ["ibacmp", "steady"], "addr_preload acm_hosts", f"addr_data_file {hosts}",
               "log_file /run/log")

    def kill_worker():
        os.kill(host.provider()["pid"], signal.SIGKILL)

    for path, cause_an_open in ((hosts, kill_worker), ("/run/providers/libibacmp.so", kill_worker),
                                ("/run/log", lambda: os.kill(host.pid, signal.SIGHUP))):
        expect(host.await_path(acm.by_name("a")).dlid, 10)
        with slow_to_open(host.file(path)) as await_open:
            cause_an_open()
            await_open()
            host.ctl("-t", "10", "restart", "steady")
    expect(host.await_path(acm.by_name("a")).dlid, 10)


def test_a_stalled_monitor_ends_nothing(fabric):
    hosts = fabric.host(2).write("/run/secret/hosts", "first fe80::1\n")
    os.chmod(fabric.host(2).file("/run/secret"), 0o700)
    host = start_with(fabric, ["puppet", "steady"], "addr_preload acm_hosts",
                      f"addr_data_file {hosts}", "timeout 2500", "retries 0")
    host.await_path(acm.by_name("nothing"))
    monitor, puppet = monitor_of(host), host.provider("puppet")["pid"]
    reload = threading.Thread(target=lambda: host.ctl("reload"))
    os.kill(monitor, signal.SIGSTOP)
    try:
        os.kill(host.provider("steady")["pid"], signal.SIGKILL)
        reload.start()
        # The worker waits for the file for longer than a worker may be silent.
        expect(host.ask(acm.by_name(f"show {hosts}")).status, acm.ETIMEDOUT)
        health = host.ctl("health", check=False)
        assert health.returncode and "monitor" in health.stdout, health
    finally:
        os.kill(monitor, signal.SIGCONT)
    reload.join()
    expect(host.await_path(acm.by_name("nothing")).dlid, PUPPET_LID)
    wait_until(lambda: host.provider("steady")["state"] == "running", "the other provider")
    expect((host.provider("puppet")["pid"], host.provider("steady")["failures"]), (puppet, 1))
    assert "configuration reloaded" in host.log()


def test_the_log_is_not_opened_through_a_link(fabric):
    host = fabric.host(2)
    precious = host.write("/run/precious", "")
    host.start("log_file /run/log")
    os.unlink(host.file("/run/log"))
    os.symlink(precious, host.file("/run/log"))
    result = host.ctl("reload")
    assert "it is a symbolic link" in result.stdout + result.stderr, result
    host.start("log_file /run/log")
    assert "it is a symbolic link" in read_file(f"{host.directory}.daemon.out")
    expect(read_file(host.file(precious)), "", "what was written through the link")

    host.start("log_file /dev/stdout")
    assert "is starting" in read_file(f"{host.directory}.daemon.out")
    assert "cannot open the log" not in read_file(f"{host.directory}.daemon.out")


def test_what_the_last_broker_stored_is_not_taken_for_the_units_sockets(fabric):
    """A broker that was taken over may store anything, under any name."""
    wrapper = f"{fabric.directory}/as-systemd"
    with open(wrapper, "w") as file:
        file.write(f"""#!/usr/bin/env python3
import fcntl, os, socket, sys
def listener(name, uid, kind=socket.SOCK_STREAM):
    os.seteuid(uid)
    made = socket.socket(socket.AF_UNIX, kind)
    os.seteuid(0)
    made.bind("/run/" + name)
    made.listen()
    return made.detach()
passed = [listener("forged", {BROKER_UID}), listener("packets", 0, socket.SOCK_SEQPACKET),
          listener("ibacm-unix.sock", 0), listener("later", 0), os.open("/etc/passwd", os.O_RDONLY)]
for place, fd in enumerate([fcntl.fcntl(fd, fcntl.F_DUPFD, 100) for fd in passed], 3):
    os.dup2(fd, place)
os.environ.update(LISTEN_PID=str(os.getpid()), LISTEN_FDS=str(len(passed)))
os.execv({BUILD!r} + "/ibacm", [*sys.argv, "--systemd"])
""")
    os.chmod(wrapper, 0o755)
    host = fabric.start(daemon=wrapper)
    expect(host.await_path(acm.by_lid(10)).dlid, 10)
    listening = read_file(f"/proc/{host.pid}/net/unix")
    expect(re.findall("forged|packets|later", listening), [], "sockets that were kept")
    assert "/etc/passwd" not in open_files(host.pid)
