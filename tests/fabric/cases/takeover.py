"""What the broker, the monitor or the reader can do once it has been taken over."""
import contextlib
import errno
import fcntl
import os
import random
import re
import signal
import socket
import struct

from bed import BUILD, acm, expect
from bed.fabric import memory_kb, read_file
from bed.intruder import (END_CHILD, OPEN_LOG, OPEN_PRELOAD, OPEN_SHM, OPEN_UMAD, OPEN_UVERBS,
                          READ_CONFIG, SET_QKEY, START_WORKER, SWAP_CONFIG, UNLINK_SHM, Broker,
                          Intruder, intruded, request)
from bed.processes import BROKER_UID, has_ended, kernel_has_landlock, status_of
from bed.providers import WORKER_UID, built, install

MAX_CHILDREN = 80
HOSTS_FILE = 1
AGENT_NONE = 2
ODD_NUMBERS = (*range(1, 40), 255, 65535, 2**31 - 1, 2**31, 2**32 - 3, 2**32 - 1)
UNCONFINED = f"{BUILD}/providers/unconfined"
DROP_IN = "/etc/rdma/ibacm_opts.cfg.d/try.cfg"


def open_to_all(host):
    target = host.write("/run/o/file", "made up\n")
    os.chmod(host.file(target), 0o666)
    os.chmod(host.file("/run/o"), 0o777)
    return target


def landlock_refusal():
    return errno.EACCES if kernel_has_landlock() else 0


def test_the_broker_itself_can_do_next_to_nothing(fabric):
    intruder = Intruder(fabric)
    host = intruder.host
    target = open_to_all(host)
    for order in (f"write {target}", f"truncate {target}", "create /run/o/new",
                  "mkdir /run/o/directory", "unix-socket", "ip-socket", "datagram-pair", "fork",
                  "exec /bin/true", f"signal {host.pid}", "unshare", "dumpable",
                  f"unlink {target}"):
        expect(intruder.act(order), errno.ENOSYS, order)
        if not order.startswith("signal"):
            expect(host.run(UNCONFINED, order, uid=BROKER_UID).returncode, 0)
    expect(intruder.act("umad-agent"), errno.ENOSYS, "registering a umad agent")
    expect(intruder.act("stop-appending"), errno.ENOSYS, "making the log overwrite itself")
    expect((intruder.act("short-bind /run/o/s"), os.path.exists(host.file("/run/o/s"))), (0, False))
    host.run(UNCONFINED, "short-bind /run/o/s", uid=BROKER_UID)
    assert os.path.exists(host.file("/run/o/s"))
    for path in "/etc/passwd", "/etc/rdma/ibacm_opts.cfg":
        expect(intruder.act(f"read {path}"), landlock_refusal(), path)
    expect(intruder.act("read /sys/class/infiniband/ibsim0/node_guid"), 0)
    expect(intruder.act("read /proc/sys/kernel/hostname"), 0)
    intruder.release()
    expect(host.resolve(acm.by_lid(11)).dlid, 11, "a path, after all those refusals")


def test_the_brokers_landlock_holds_without_its_filter(fabric):
    intruder = Intruder(fabric, UNFILTER="ibacm")
    target = open_to_all(intruder.host)
    for order in (f"write {target}", "create /run/o/new", "mkdir /run/o/directory",
                  "write /proc/self/timerslack_ns", "read-write /dev/infiniband/uverbs0",
                  f"unlink {target}"):
        expect(intruder.act(order), landlock_refusal(), order)
    intruder.release()


def test_the_monitors_filter_holds(fabric):
    intruder = Intruder(fabric, program="ibacm-monitor")
    host = intruder.host
    for order in ("ip-socket", "ip6-socket", "unix-socket", "route-socket", "unshare",
                  "fork-into-namespace", "mkdir /run/directory", "other-ioctl", "become 12345",
                  "exec /bin/true", f"ptrace {host.pid}"):
        expect(intruder.act(order), errno.ENOSYS, order)
        expect(host.run(UNCONFINED, order).returncode, 0, f"{order}, unconfined")
    intruder.release()
    host.ctl("restart", "ibacmp")


def outcomes(said):
    return list(map(int, re.findall(r'"outcome (\d+)', said)))


def lines_that_try(orders):
    return "".join(f"#try {order}\n" for order in orders)


def test_the_reader_changes_nothing_and_parses_preload_files_without_root(fabric):
    host = fabric.host(2)
    target, hosts, routes = open_to_all(host), "/run/hosts", "/run/routes"
    preload = ("addr_preload acm_hosts", f"addr_data_file {hosts}", "route_preload opensm_full_v1",
               f"route_data_file {routes}")

    def tried(path, *orders):
        for each in hosts, routes, DROP_IN:
            os.chmod(host.file(host.write(each, lines_that_try(orders) * (each == path))), 0o600)
        result = host.ctl("reload", check=False)
        return outcomes(result.stdout + result.stderr)

    changes = f"write {target}", f"truncate {target}", "create /run/o/new", f"unlink {target}"
    others = "fork", f"signal {os.getpid()}", "stream-pair", "rdma-socket", "dumpable"
    host.start(*preload, daemon=intruded(fabric), join=False)
    for path in DROP_IN, hosts, routes:
        expect(tried(path, *changes, *others), [errno.ENOSYS] * 9, f"outcomes in {path}")
    expect(tried(DROP_IN, "be-root", "read /etc/passwd"), [0, 0])
    for path in hosts, routes:
        expect(tried(path, "be-root", "read /etc/passwd", "overwrite 3", "overwrite 4"),
               [errno.EPERM, landlock_refusal(), errno.EPERM, errno.EPERM], f"outcomes in {path}")

    host.write(routes, "")
    host.start(*preload, daemon=intruded(fabric, UNFILTER="ibacm-reader"), join=False)
    expect(tried(DROP_IN, *changes), [landlock_refusal()] * 4, "outcomes under Landlock alone")


def test_the_check_parses_preload_files_without_root(fabric):
    host = fabric.host(2)
    for option, kind in ("addr", "acm_hosts"), ("route", "opensm_full_v1"):
        os.chmod(host.file(host.write("/run/file", lines_that_try(["be-root"]))), 0o600)
        host.write("/etc/rdma/ibacm_opts.cfg",
                   f"{option}_preload {kind}\n{option}_data_file /run/file\n")
        said = host.run(intruded(fabric), "--check", check=False).stderr
        expect(outcomes(said), [errno.EPERM], said)


def start_stalled_reader(broker):
    """Returns its id."""
    broker.host.write(DROP_IN, "#try pause\n")
    return broker.begin(READ_CONFIG)[0]


def test_the_broker_never_gets_a_umad_file(fabric):
    broker = Broker(fabric)
    worker = broker.start_worker()
    reader = start_stalled_reader(broker)
    for nobody in 0, 2**32 - 1, reader:
        expect(broker.call(OPEN_UMAD, 1, nobody, b"ibsim0"), (errno.EPERM, []), f"for {nobody}")
    expect(broker.call(OPEN_UVERBS, 0, 2**32 - 1), (errno.EPERM, []), "uverbs for no worker")
    for kind, number in (OPEN_UMAD, 1), (OPEN_UVERBS, 0):
        expect(broker.call(kind, number, worker.id, b"ibsim0"), (0, []), "the broker's part")
        expect(len(worker.received()), 1, "files for the worker")
    with contextlib.suppress(BrokenPipeError):
        worker.incoming.send(b"x")
        raise AssertionError("a worker can send to the monitor")


def test_the_monitor_checks_grant_umad_and_withhold_qkey_itself(fabric):
    def errors(*lines):
        broker = Broker(fabric, *lines)
        worker = broker.start_worker()
        # This bed's uverbs node is /dev/null by number, so a call that gets through has ENOTTY.
        with open("/dev/null") as device, open("/dev/full") as other:
            expect(broker.call(SET_QKEY, fd=device.fileno()).error, errno.EPERM, "for the broker")
            found = (broker.call(OPEN_UMAD, 1, worker.id, b"ibsim0", AGENT_NONE).error,
                     broker.call(SET_QKEY, 0, worker.id, fd=device.fileno()).error,
                     broker.call(SET_QKEY, 0, worker.id, fd=other.fileno()).error)
        broker.release()
        return found

    expect(errors(), (errno.EACCES, errno.ENOTTY, errno.ENODEV))
    expect(errors(f"grant_umad {built('ibacmp')}", "withhold_qkey IBACMP"),
           (0, errno.EPERM, errno.EPERM))
    # This one says that it is ibacmp, and its file says otherwise.
    file = install(fabric.host(2), "/run/vendor/lib/libother.so", "ibacmp")
    for word in file, "other":
        expect(errors(f"provider {file} default", f"withhold_qkey {word}")[1], errno.EPERM, word)
    errors(f"provider {file} default", "provider_lib_path /run/vendor/lib", "withhold_qkey ibacmp")
    assert f"can change; write `withhold_qkey {file}`" in fabric.host(2).log()


def test_the_monitor_opens_no_other_file_or_device(fabric):
    host = fabric.host(2)
    hosts, routes = host.write("/run/hosts", "a fe80::1\n"), host.write("/run/routes", "")
    broker = Broker(fabric, "addr_preload acm_hosts", f"addr_data_file {hosts}",
                    f"route_data_file {routes}")
    worker, opened = broker.start_worker(), {}
    for index in 0, *ODD_NUMBERS:
        expect(broker.call(OPEN_PRELOAD, index), (errno.EPERM, []), "for the broker")
        expect(broker.call(OPEN_PRELOAD, index, worker.id),
               (0 if index == HOSTS_FILE else errno.EPERM, []), f"file {index}")
        for file in worker.received() + broker.call(OPEN_LOG).files:
            opened[os.fstat(file.fileno()).st_ino] = \
                fcntl.fcntl(file, fcntl.F_GETFL) & (os.O_ACCMODE | os.O_APPEND)
    expect(opened, {os.stat(f"{host.directory}/acm.log").st_ino: os.O_WRONLY | os.O_APPEND,
                    os.stat(host.file(hosts)).st_ino: os.O_RDONLY}, "the files that opened")
    os.unlink(host.file(hosts))
    os.symlink("/dev/infiniband/umad0", host.file(hosts))
    expect(broker.call(OPEN_PRELOAD, HOSTS_FILE, worker.id).error, errno.EINVAL, "a device")

    os.symlink(routes, host.file("/dev/infiniband/uverbs1"))
    os.mkfifo(host.file("/dev/infiniband/uverbs2"))
    expect(broker.call(OPEN_UVERBS).error, 0)
    for number in ODD_NUMBERS:
        expect(broker.call(OPEN_UVERBS, number),
               (errno.ENODEV if number <= 2 else errno.ENOENT, []), f"uverbs{number}")
    for port, adapter in ((1, b""), (0, b"ibsim0"), (257, b"ibsim0"), (1, b"../infiniband/ibsim0"),
                          (1, b".."), (1, b"ibsim0/"), (1, b"ibsim0\n")):
        expect(broker.call(OPEN_UMAD, port, worker.id, adapter).error, errno.EINVAL, adapter)


def test_only_what_a_reader_has_finished_comes_into_force(fabric):
    broker = Broker(fabric)
    for kind in SWAP_CONFIG, OPEN_LOG:
        expect(broker.call(kind, 1).error, errno.ENOENT, "the error before any reading")
    reader = start_stalled_reader(broker)
    broker.call(END_CHILD, reader)
    expect(broker.await_end(reader), -signal.SIGKILL)
    expect(broker.call(SWAP_CONFIG).error, errno.ENOENT, "the error after a reader was killed")
    broker.host.write(DROP_IN, "")
    expect([broker.call(kind, 1).error for kind in (READ_CONFIG, OPEN_LOG, SWAP_CONFIG)], [0] * 3)


def make_object(broker, worker, name):
    return broker.call(OPEN_SHM, 0, worker, name, os.O_RDWR | os.O_CREAT, 0o644)


def objects(broker):
    return sorted(os.listdir(broker.host.file("/dev/shm")))


def test_the_monitor_gives_only_the_shared_memory_that_root_granted(fabric):
    def objects_made(*lines):
        broker = Broker(fabric, *lines)
        broker.host.run("touch", "/dev/shm/other")
        broker.host.run("mkdir", "-p", "/dev/shm/table")
        real = broker.start_worker()
        for worker in 0, real.id, 2**32 - 1:
            for name in b"", b"other", b"table/../other", b"table_1":
                error, files = make_object(broker, worker, name)
                expect(files, [], "files for the broker")
                if error or name != b"table_1":
                    expect(error, errno.EACCES, name)
                    expect(broker.call(UNLINK_SHM, 0, worker, name).error, errno.EACCES, name)
        made = objects(broker)
        broker.release()
        return made

    expect(objects_made(), ["other", "table"], "without a grant")
    expect(objects_made(f"grant_shared_memory {built('ibacmp')} table"),
           ["other", "table", "table_1"], "with one")


def test_a_worker_that_ends_late_leaves_its_successors_shared_memory(fabric):
    broker = Broker(fabric, f"grant_shared_memory {built('ibacmp')} table")
    first = broker.start_worker()
    for name in b"table_1", b"table_old":
        expect(make_object(broker, first.id, name).error, 0)
    second = broker.start_worker()
    expect(make_object(broker, second.id, b"table_1").error, 0)
    broker.end_worker(first)
    assert "table_1" in objects(broker)
    broker.end_worker(second)
    expect(objects(broker), [], "what is left")


def test_the_monitor_runs_and_signals_only_its_workers(fabric):
    broker = Broker(fabric)
    [first], bystander = broker.host.workers(), fabric.host(3).start()
    for index in ODD_NUMBERS:
        expect(broker.call(START_WORKER, index), (errno.EPERM, []), f"provider {index}")
    second = broker.start_worker()
    expect(status_of(second.pid)["Uid"], [str(WORKER_UID)] * 4, "its user")
    expect(read_file(f"/proc/{second.pid}/cmdline"), f"ibacm-worker\0{built('ibacmp')}\0")

    others = [first, broker.monitor, broker.broker, *bystander.processes()]
    for number in 0, *others, *(2**32 - pid for pid in others):
        broker.call(END_CHILD, number)
    broker.end_worker(second)
    expect(list(filter(has_ended, others)), [], "other processes that ended")


def test_the_monitor_does_not_grow(fabric):
    broker = Broker(fabric)
    process, chance, worker = f"/proc/{broker.monitor}", random.Random(1), broker.start_worker()

    def storm(count):
        for _ in range(count):
            kind = chance.choice((OPEN_UVERBS, OPEN_UMAD, OPEN_PRELOAD, OPEN_LOG, SWAP_CONFIG))
            broker.call(kind, chance.randrange(3), chance.choice((0, worker.id)),
                        chance.choice((b"ibsim0", chance.randbytes(63))))
            worker.received()
        for _ in range(count // 100):
            broker.call(READ_CONFIG)
            broker.end_worker(broker.start_worker())
        broker.call(END_CHILD)
        return len(os.listdir(f"{process}/fd")), memory_kb(process)

    files, memory = storm(200)
    later_files, later_memory = storm(2000)
    expect(later_files, files, "open files")
    assert later_memory < memory + 64, (memory, later_memory)

    answers = [broker.begin(START_WORKER) for _ in range(MAX_CHILDREN)]
    expect(answers[-1][1], errno.EAGAIN, "the error for one worker too many")
    assert len(broker.host.processes()) <= MAX_CHILDREN + 2


def lingering_socket(stack):
    """Its last close waits for an hour, for a peer that does not read."""
    listener = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
    sender = socket.create_connection(listener.getsockname())
    stack.enter_context(listener.accept()[0])
    sender.setblocking(False)
    with contextlib.suppress(BlockingIOError):
        while True:
            sender.send(bytes(65536))
    sender.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 3600))
    return sender


def test_the_monitor_ends_rather_than_wait(fabric):
    for kind, count in (SET_QKEY, 1), (END_CHILD, 1), (SET_QKEY, 200):
        broker = Broker(fabric)
        with contextlib.ExitStack() as stack, open("/dev/null") as null:
            # Stopped, so that the monitor's copy of the socket is the last.
            os.kill(broker.monitor, signal.SIGSTOP)
            with lingering_socket(stack) as slow:
                broker.send(request(kind), *[null.fileno()] * (count - 1), slow.fileno())
            os.kill(broker.monitor, signal.SIGCONT)
            broker.require_the_end()

    broker = Broker(fabric)
    broker.socket.settimeout(10)
    with contextlib.suppress(BrokenPipeError, ConnectionResetError):
        for _ in range(100000):
            broker.send(request(END_CHILD))  # and no reply is read
    broker.require_the_end()


def test_a_malformed_request_ends_the_daemon(fabric):
    messages = (request(END_CHILD)[:-1], request(END_CHILD) + b"x", request(SET_QKEY),
                request(UNLINK_SHM + 1), request(2**31), request(OPEN_UMAD, name=b"x" * 64))
    for message in messages:
        broker = Broker(fabric)
        broker.send(message)
        broker.require_the_end()
        expect(broker.host.rig("status").stdout, "exited 1\n")
    expect(broker.host.log().count("ibacm-monitor: cannot serve a request: Bad message"),
           len(messages))
