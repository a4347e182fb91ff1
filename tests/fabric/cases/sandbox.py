"""What a provider can and cannot do from inside its worker. See tests/providers/."""
import errno
import os
import re
import resource
import shutil

from bed import BUILD, expect, wait_until
from bed.processes import kernel_has_landlock
from bed.providers import WORKER_UID, built, outcome, require_death, start_puppet

UNCONFINED = f"{BUILD}/providers/unconfined"
WORKER = f"{BUILD}/ibacm-worker"


def control(host, order, uid=WORKER_UID):
    return host.run(UNCONFINED, order, uid=uid, check=False).returncode


def landlock_refusal():
    """What a read outside the worker's list must give on this kernel."""
    return errno.EACCES if kernel_has_landlock() else 0


def status_lists_landlock(host):
    return "landlock" in host.provider("puppet")["sandbox"]


def open_to_all(host, path):
    os.chmod(host.file(host.write(path, "made up\n")), 0o666)
    os.chmod(os.path.dirname(host.file(path)), 0o777)
    return path


def test_the_worker_is_confined_and_holds_only_its_own(fabric):
    host = start_puppet(fabric)
    process = f"/proc/{host.provider('puppet')['pid']}"
    for thread in os.listdir(f"{process}/task"):
        with open(f"{process}/task/{thread}/status") as file:
            status = {key: value.split() for key, value in re.findall(r"(\w+):(.*)", file.read())}
        expect(status["Uid"] + status["Gid"], [str(WORKER_UID)] * 8, "ids")
        expect((status["Groups"], status["NoNewPrivs"], status["Seccomp"]), ([], ["1"], ["2"]))
        for kind in "CapInh", "CapPrm", "CapEff", "CapBnd", "CapAmb":
            expect(int(status[kind][0], 16), 0, kind)
    expect(os.stat(f"{process}/status").st_uid, 0, "the owner of an undumpable process's files")
    with open(f"{process}/limits") as file:
        limits = dict(re.findall(r"Max (.*?)  +\S+ +(\S+)", file.read()))
    expect([limits[name] for name in ("core file size", "file size", "data size", "open files")],
           ["0", "0", str(2 << 30), str(min(4096, resource.getrlimit(resource.RLIMIT_NOFILE)[1]))])
    expect(outcome(host, "environment"), 0, "variables in the environment")

    # A successor is forked from a broker that has clients and all its own files open.
    held = outcome(host, "descriptors")
    clients = [host.connect() for _ in range(20)]
    host.ctl("restart", "puppet")
    expect(outcome(host, "descriptors"), held, f"descriptors, with {len(clients)} clients")
    with open(f"/proc/{host.pid}/maps") as file:
        assert "libpuppet" not in file.read(), "the broker maps the provider"
    with open(f"/proc/{host.pid}/status") as file:
        capabilities = int(re.search(r"CapPrm:\s*(\w+)", file.read())[1], 16)
    expect(capabilities & ~sum(1 << bit for bit in (5, 6, 7, 8, 12, 13)), 0, "extra capabilities")


def test_files_and_devices_are_refused(fabric):
    host = start_puppet(fabric)
    target = open_to_all(host, "/run/open/file")
    for order in (f"write {target}", f"truncate {target}", "create /run/open/new",
                  "read-write /dev/infiniband/uverbs0", "unix-socket", "route-socket"):
        expect(outcome(host, order), errno.EACCES, order)
        expect(control(host, order), 0, f"{order}, unconfined")
    expect(outcome(host, "read-write /dev/infiniband/umad0"), errno.EACCES)
    expect(control(host, "read-write /dev/infiniband/umad0", uid=0), 0)
    # This bed's umad file is a socket, so a call that gets as far as the kernel has ENOTTY.
    expect((outcome(host, "umad-agent"), control(host, "umad-agent")), (errno.EPERM, errno.ENOTTY))

    os.unlink(host.file("/etc/shadow"))  # from the host's private overlay
    os.chmod(host.file(host.write("/etc/shadow", "made up\n")), 0o600)
    expect(outcome(host, "read /etc/shadow"), errno.EACCES)
    expect(control(host, "read /etc/shadow", uid=0), 0)

    # Landlock alone stops these.
    expect(status_lists_landlock(host), kernel_has_landlock(), "Landlock in the status")
    os.chmod(host.file("/etc/shadow"), 0o644)
    for path in "/etc/shadow", "/etc/passwd", target, "/dev/infiniband/uverbs0", "/proc/self/maps":
        expect(outcome(host, f"read {path}"), landlock_refusal(), path)
        expect(control(host, f"read {path}"), 0, f"{path}, unconfined")
    for path in "/etc/rdma/ibacm_addr.cfg", "/sys/class/infiniband/ibsim0/node_guid":
        expect(outcome(host, f"read {path}"), 0, path)
    expect(host.provider("puppet")["failures"], 0, "failures")


def test_an_rdma_core_outside_usr_can_read_its_drivers(fabric):
    host = fabric.host(2)
    prefix = "/run/opt/rdma"
    driver, listing, other = (host.write(f"{prefix}/{path}", "") for path in (
        "lib/libibverbs/libnew-rdmav34.so", "etc/libibverbs.d/new.driver", "etc/other"))
    installed = re.search(r"libibverbs.so.1 => (\S+)", host.run("ldd", WORKER).stdout)[1]
    shutil.copyfile(installed, host.file(f"{prefix}/lib/libibverbs.so.1"))
    with open(host.file("/etc/ld.so.preload"), "a") as file:
        print(f"{prefix}/lib/libibverbs.so.1", file=file)
    start_puppet(fabric)
    with open(f"/proc/{host.provider('puppet')['pid']}/maps") as file:
        assert f"{prefix}/lib/libibverbs.so.1" in file.read()
    expect([outcome(host, f"read {path}") for path in (driver, listing, other)],
           [0, 0, landlock_refusal()], "errors")


def test_a_blocked_system_call_ends_the_worker_and_is_named(fabric):
    host = start_puppet(fabric)
    target = open_to_all(host, "/run/open/file")
    neighbour = host.provider("steady")["pid"]  # of the same user as the puppet
    for order, call, uid in (
            ("ip-socket", "socket", WORKER_UID), ("exec /bin/true", "execve", WORKER_UID),
            ("fork", "clone", WORKER_UID), ("fork-without-signals", "clone", WORKER_UID),
            ("spawn /bin/true", "clone", WORKER_UID), (f"ptrace {neighbour}", "ptrace", 0),
            (f"signal {host.pid}", "kill", 0), (f"signal {neighbour}", "kill", WORKER_UID),
            (f"signal-thread {neighbour}", "tgkill", WORKER_UID),
            (f"unlink {target}", "unlinkat", WORKER_UID), ("unshare", "unshare", WORKER_UID),
            ("stream-pair /run/open/socket", "bind", WORKER_UID)):
        require_death(host, order, f"blocked the system call {call} ")
        expect(control(host, order, uid), 0, f"{order}, unconfined")
    assert "system call bind" in host.ctl("status").stdout
    assert "system call execve" in host.log()
    expect(host.provider("steady")["pid"], neighbour, "the other provider's worker")


def test_the_worker_will_not_run_unconfined(fabric):
    host = fabric.host(2)
    script = host.write("/run/start.py", """if True:
        import ctypes, os, socket, sys
        program = os.open(sys.argv[1], os.O_RDONLY)
        ours, theirs = socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        if os.fork():
            theirs.close()
            sys.exit(print(ours.recv(1000)[12:].rstrip(bytes(1)).decode()))
        program, theirs = os.dup2(program, 10), os.dup2(theirs.fileno(), 11)
        os.dup2(theirs, 3), os.dup2(theirs, 4)
        prctl = ctypes.CDLL(None).prctl
        if sys.argv[2] == "capabilities":
            prctl(28, 4, 0, 0, 0)  # they outlast the change of user
            header, sets = (ctypes.c_uint * 2)(0x20080522, 0), (ctypes.c_uint * 6)()
            ctypes.CDLL(None).capget(header, sets)
            sets[2] = 1 << 5
            ctypes.CDLL(None).capset(header, sets)
            prctl(47, 2, 5, 0, 0)  # and CAP_KILL outlasts the exec
        if sys.argv[2] != "root":
            os.setuid(61025)
        os.execve(program, ["ibacm-worker", "/nowhere.so"], {})""")
    for fault in "root", "capabilities", "no_new_privs":
        said = host.run("python3", script, WORKER, fault).stdout
        assert f"{fault}, and will not load" in said, said
    by_hand = host.run(WORKER, "x.so", check=False)
    assert by_hand.returncode == 2 and "not for running by hand" in by_hand.stderr, by_hand


def test_options_and_preload_files_reach_the_provider(fabric):
    hosts = fabric.host(2).write("/run/private/hosts", "first fe80::1\n")
    routes = fabric.host(2).write("/run/private/routes", "not for this provider\n")
    os.chmod(os.path.dirname(fabric.host(2).file(hosts)), 0o700)
    host = start_puppet(fabric, "addr_preload acm_hosts", f"addr_data_file {hosts}",
                        "route_preload sa", f"route_data_file {routes}")
    expect(control(host, f"read {hosts}"), errno.EACCES, "the worker's own access")
    expect(outcome(host, f"show {hosts}"), 0)
    expect(outcome(host, f"show {routes}"), errno.EACCES)
    unused = open_to_all(host, "/run/open/routes")
    expect(outcome(host, f"show {unused}"), landlock_refusal(), "a file that no option names")
    for _ in range(3):
        expect(outcome(host, "options"), 0)
    wait_until(lambda: len(re.findall(r"first line: \w+ \S", host.log())) == 4, "the log")
    assert "first line: first fe80::1" in host.log()


def test_a_provider_cannot_forge_or_flood_the_log(fabric):
    host = start_puppet(fabric)
    expect(outcome(host, "escape"), 0)
    assert "[puppet] before\\x1b[2J\\x0aforged line" in host.log(), host.log()
    memory = host.memory_kb()
    expect(outcome(host, "flood"), 0)
    assert 0 < host.log().count("flood") < 1000
    assert host.memory_kb() < memory + 1024


def start_without(fabric, *calls):
    """Starts the daemon as a kernel or a container would run it that lacks these system calls."""
    wrapper = f"{fabric.directory}/without"
    with open(wrapper, "w") as file:
        file.write(f"""#!/usr/bin/env python3
import ctypes, os, sys
library = ctypes.CDLL("libseccomp.so.2")
library.seccomp_init.restype = ctypes.c_void_p
rules = ctypes.c_void_p(library.seccomp_init(0x7fff0000))
for call, first in {calls!r}:
    first_is = (ctypes.c_uint64 * 3)(4 << 32, first or 0, 0)
    assert not library.seccomp_rule_add_array(
        rules, 0x50000 | {errno.ENOSYS}, library.seccomp_syscall_resolve_name(call.encode()),
        first is not None, first_is)
assert not library.seccomp_load(rules)
os.execv({BUILD!r} + "/ibacm", sys.argv)
""")
    os.chmod(wrapper, 0o755)
    return fabric.start(f"provider {built('puppet')} default", daemon=wrapper, join=False)


def test_landlock_is_optional_and_seccomp_is_not(fabric):
    host = start_without(fabric, ("landlock_create_ruleset", None))
    target = open_to_all(host, "/run/open/file")
    expect((outcome(host, f"read {target}"), outcome(host, f"write {target}")), (0, errno.EACCES))
    assert not status_lists_landlock(host) and "seccomp" in host.provider("puppet")["sandbox"]

    set_seccomp = 22
    try:
        start_without(fabric, ("seccomp", None), ("prctl", set_seccomp))
    except AssertionError as failure:
        assert "cannot load the system call filter" in str(failure), failure
    expect(host.rig("status").stdout, "exited 1\n")
