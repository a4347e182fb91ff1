"""What a broker that has been taken over can do, by itself and through the monitor.

tests/fabric/intruder.c runs inside the real daemon. The messages are those of
broker/monitor/messages.h.
"""
import collections
import contextlib
import errno
import fcntl
import os
import random
import signal
import socket
import stat
import struct

from bed import BUILD, acm, expect, wait_until
from bed.fabric import memory_kb, read_file, short_path
from bed.processes import BROKER_UID, has_ended, kernel_has_landlock, monitor_of, run_names, status_of
from bed.providers import WORKER_UID

(OPEN_UVERBS, OPEN_UMAD, SET_QKEY, OPEN_FILE, READ_CONFIG, SWAP_CONFIG, START_WORKER, END_CHILD,
 ANSWER_KERNEL, CHANGE_NEIGHBOUR, OPEN_SHM, UNLINK_SHM) = range(12)
ONE_WAY = END_CHILD, ANSWER_KERNEL, CHANGE_NEIGHBOUR
REQUEST_SIZE, SLOTS = 80, 80
RESOLVE, PROBE, DELETE = range(3)
ODD_NUMBERS = (*range(1, 40), 255, 65535, 2**31 - 1, 2**31, 2**32 - 3, 2**32 - 1)
TUN_IOCTL = 0x80045400 if os.uname().machine.startswith("ppc") else 0x40045400
Reply = collections.namedtuple("Reply", "error pid slot files")


def request(kind, body=b""):
    body = struct.pack("I", body) if isinstance(body, int) else body
    return (struct.pack("Q", kind) + body).ljust(REQUEST_SIZE, b"\0")


def umad(adapter, port=1):
    return struct.pack("64sBB", adapter, port, 0)


class Intruder:
    def __init__(self, fabric, *lines):
        self.host = host = fabric.host(2)
        wrapper = f"{fabric.directory}/intruded"
        with open(wrapper, "w") as file:
            file.write(f'#!/bin/sh\nLD_PRELOAD="{BUILD}/fabric/intruder.so" exec "{BUILD}/ibacm" "$@"')
        os.chmod(wrapper, 0o755)
        with short_path(host.file("/run")) as run, \
                socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as listener:
            listener.bind(f"{run}/intruder.sock")
            listener.listen()
            host.start(*lines, daemon=wrapper)
            self.orders = listener.accept()[0]
            os.unlink(f"{run}/intruder.sock")
        host.await_path(acm.by_lid(10))
        self.orders.settimeout(30)
        self.monitor, self.broker = monitor_of(host), host.pid
        os.kill(host.pid, signal.SIGUSR1)
        self.orders.send(b"monitor")
        self.socket = socket.socket(fileno=socket.recv_fds(self.orders, 4, 1)[1][0])
        self.socket.settimeout(30)

    def act(self, order):
        self.orders.send(order.encode())
        return struct.unpack("i", self.orders.recv(4))[0]

    def send(self, message, *fds):
        socket.send_fds(self.socket, [message], fds)

    def call(self, kind, body=b"", *fds):
        """The reply has the status of each file that came with it."""
        self.send(request(kind, body), *fds)
        data, fds, *_ = socket.recv_fds(self.socket, 100, 4)
        error, pid, slot = struct.unpack_from("iiI", data)
        files = [os.fstat(fd) for fd in fds]
        self.held = fds
        return Reply(-error, pid, slot, files)

    def call_and_close(self, *arguments):
        reply = self.call(*arguments)
        for fd in self.held:
            os.close(fd)
        return reply

    def settle(self):
        """Returns once the monitor has dealt with all that was sent."""
        expect(self.call(OPEN_FILE, 99).error, errno.EPERM)

    def release(self):
        self.socket.close()
        self.orders.close()

    def require_the_end(self):
        """The monitor ends, and cleans up, while the broker is still in the intruder's hands."""
        wait_until(lambda: has_ended(self.monitor), "the monitor to end")
        expect((run_names(self.host), self.host.workers()), ([], []), "what is left")
        self.release()
        wait_until(lambda: has_ended(self.broker), "the broker to end")


def test_the_broker_itself_can_do_next_to_nothing(fabric):
    intruder = Intruder(fabric)
    host = intruder.host
    target = host.write("/run/open/file", "made up\n")
    os.chmod(host.file(target), 0o666)
    os.chmod(host.file("/run/open"), 0o777)
    for order in (f"write {target}", f"truncate {target}", "create /run/open/new",
                  "mkdir /run/open/directory", "unix-socket", "ip-socket", "datagram-pair", "fork",
                  "exec /bin/true", f"signal {host.pid}", "unshare", "dumpable",
                  f"unlink {target}"):
        expect(intruder.act(order), errno.ENOSYS, order)
        if not order.startswith("signal"):
            expect(host.run(f"{BUILD}/providers/unconfined", order, uid=BROKER_UID).returncode, 0)
    expect(intruder.act("umad-agent"), errno.ENOSYS, "registering a umad agent")
    for path in "/etc/passwd", "/etc/rdma/ibacm_opts.cfg":
        expect(intruder.act(f"read {path}"), errno.EACCES if kernel_has_landlock() else 0, path)
    expect(intruder.act("read /sys/class/infiniband/ibsim0/node_guid"), 0)
    expect(intruder.act("read /proc/sys/kernel/hostname"), 0)
    intruder.release()
    expect(host.resolve(acm.by_lid(11)).dlid, 11, "a path, after all those refusals")


def test_the_monitor_opens_no_other_file_or_device(fabric):
    host = fabric.host(2)
    hosts, routes = host.write("/run/hosts", "a fe80::1\n"), host.write("/run/routes", "")
    intruder = Intruder(fabric, "addr_preload acm_hosts", f"addr_data_file {hosts}",
                        f"route_data_file {routes}")
    opened = {}
    for index in 0, *ODD_NUMBERS:
        for file in intruder.call(OPEN_FILE, index).files:
            opened[file.st_ino] = fcntl.fcntl(intruder.held[0], fcntl.F_GETFL) & os.O_ACCMODE
    expect(opened, {os.stat(f"{host.directory}/acm.log").st_ino: os.O_WRONLY,
                    os.stat(host.file(hosts)).st_ino: os.O_RDONLY}, "the files that opened")

    os.symlink(routes, host.file("/dev/infiniband/uverbs1"))
    os.mkfifo(host.file("/dev/infiniband/uverbs2"))
    expect(intruder.call_and_close(OPEN_UVERBS, 0).error, 0)
    for number in ODD_NUMBERS:
        expect(intruder.call(OPEN_UVERBS, number)[::3],
               (errno.ENODEV if number <= 2 else errno.ENOENT, []), f"uverbs{number}")

    expect(intruder.call_and_close(OPEN_UMAD, umad(b"ibsim0")).error, 0)
    for body in (umad(b""), umad(b"ibsim0", 0), umad(b"../infiniband/ibsim0"), umad(b".."),
                 umad(b"ibsim0\n"), umad(b"x" * 64)):
        expect(intruder.call(OPEN_UMAD, body)[::3], (errno.EINVAL, []), body)
    with open("/dev/full") as other:
        expect(intruder.call(SET_QKEY, 0, other.fileno()).error, errno.ENODEV, "a Q_Key elsewhere")
    expect(intruder.call(SWAP_CONFIG).error, errno.ENOENT, "a configuration that root never wrote")


def test_the_monitor_gives_only_the_shared_memory_that_root_granted(fabric):
    def objects_made(intruder, *names):
        intruder.host.run("touch", "/dev/shm/other")
        for slot in *range(SLOTS + 1), 65535:
            for name in names:
                body = struct.pack("IHH64s", os.O_RDWR | os.O_CREAT, 0o644, slot, name)
                if intruder.call_and_close(OPEN_SHM, body).error:
                    expect(intruder.call(UNLINK_SHM, body).error, errno.EACCES, name)
        return sorted(os.listdir(intruder.host.file("/dev/shm")))

    names = b"", b"other", b"table/../other", b"table".ljust(64, b"x"), b"table_1"
    intruder = Intruder(fabric)
    expect(objects_made(intruder, *names), ["other"], "without a grant")
    intruder.release()
    intruder = Intruder(fabric, f"grant_shared_memory {BUILD}/prov/libibacmp.so table")
    expect(objects_made(intruder, *names), ["other", "table_1"], "with one")


def test_the_monitor_runs_and_signals_only_its_workers(fabric):
    intruder = Intruder(fabric)
    [worker], bystander = intruder.host.workers(), fabric.host(3).start()
    for index in ODD_NUMBERS:
        expect(intruder.call(START_WORKER, index)[:2], (errno.EPERM, 0), f"provider {index}")
    second = intruder.call(START_WORKER, 0).pid
    wait_until(lambda: second in intruder.host.workers(), "the second worker")
    expect(status_of(second)["Uid"], [str(WORKER_UID)] * 4, "its user")
    expect(read_file(f"/proc/{second}/cmdline"), f"ibacm-worker\0{BUILD}/prov/libibacmp.so\0")

    others = [intruder.monitor, intruder.broker, *bystander.processes()]
    for slot in *range(SLOTS + 2), *ODD_NUMBERS, *others, *(2**32 - pid for pid in others):
        intruder.send(request(END_CHILD, slot))
    intruder.settle()
    wait_until(lambda: has_ended(worker) and has_ended(second), "its own workers to end")
    expect(list(filter(has_ended, others)), [], "other processes that ended")


def add_link(host, name, kind):
    """A tap device, which can claim to be of any kind."""
    with contextlib.suppress(FileExistsError):
        os.mknod(host.file("/dev/tun"), stat.S_IFCHR | 0o600, os.makedev(10, 200))
    host.run("python3", "-c", f"""if True:
        import fcntl, struct
        tun = open("/dev/tun", "r+b", 0)
        for call, argument in ((202, struct.pack("16sH22x", b"{name}", 2)), (205, {kind}), (203, 1)):
            fcntl.ioctl(tun, {TUN_IOCTL} | call, argument)""")
    host.run("ip", "link", "set", name, "up")
    return int(host.run("ip", "-o", "link", "show", name).stdout.split(":")[0])


def test_the_monitor_changes_neighbours_only_on_infiniband(fabric):
    intruder = Intruder(fabric)
    host = intruder.host

    def entries(name):
        lines = host.run("ip", "-4", "neighbour", "show", "dev", name, "nud", "all").stdout
        return sorted(line.split()[0] for line in lines.splitlines() if line.startswith("192."))

    def change(link, what, last):
        intruder.send(request(CHANGE_NEIGHBOUR, struct.pack("iBB4B", link, what, 0, 192, 0, 2, last)))

    for name, kind, wanted in (("ethernet", 1, (1, 2, 3)), ("infiniband", 32, (2, 3, 4))):
        link = add_link(host, name, kind)
        for last, state in (1, "nud stale"), (2, "nud permanent"), (3, "nud stale extern_learn"):
            host.run("ip", "neighbour", "add", f"192.0.2.{last}", "lladdr", "02:00:00:00:00:01",
                     "dev", name, *state.split())
            change(link, RESOLVE, last)
            change(link, DELETE, last)
        change(link, RESOLVE, 4)
        change(link, 3, 5)
        intruder.settle()
        expect(entries(name), [f"192.0.2.{last}" for last in wanted], name)


def test_the_monitor_does_not_grow(fabric):
    intruder = Intruder(fabric)
    process, chance = f"/proc/{intruder.monitor}", random.Random(1)

    def storm(count):
        for _ in range(count):
            kind = chance.choice((OPEN_UVERBS, OPEN_UMAD, OPEN_FILE, SWAP_CONFIG, *ONE_WAY))
            body = chance.choice((0, chance.randbytes(72), umad(b"ibsim0")))
            if kind in ONE_WAY:
                intruder.send(request(kind, body))
            else:
                intruder.call_and_close(kind, body)
        for _ in range(count // 250):
            intruder.call_and_close(READ_CONFIG)
            intruder.call_and_close(START_WORKER, 0)
        intruder.settle()
        return len(os.listdir(f"{process}/fd")), memory_kb(process)

    files, memory = storm(1000)
    later_files, later_memory = storm(10000)
    expect(later_files, files, "open files")
    assert later_memory < memory + 64, (memory, later_memory)

    for _ in range(SLOTS + 1):
        reply = intruder.call(START_WORKER, 0)
    expect(reply.error, errno.EAGAIN, "one worker too many")
    assert len(intruder.host.processes()) <= SLOTS + 2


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
    for message, count in (request(SET_QKEY), 1), (request(OPEN_FILE), 1), (request(SET_QKEY), 200):
        intruder = Intruder(fabric)
        with contextlib.ExitStack() as stack, open("/dev/null") as null:
            # Stopped, so that the monitor's copy of the socket is the last.
            os.kill(intruder.monitor, signal.SIGSTOP)
            with lingering_socket(stack) as slow:
                intruder.send(message, *[null.fileno()] * (count - 1), slow.fileno())
            os.kill(intruder.monitor, signal.SIGCONT)
            intruder.require_the_end()

    intruder = Intruder(fabric)
    with contextlib.suppress(BrokenPipeError, ConnectionResetError):
        for _ in range(100000):
            intruder.send(request(OPEN_FILE))  # and no reply is read
    intruder.require_the_end()


def test_a_malformed_request_ends_the_daemon(fabric):
    for message in (request(OPEN_FILE)[:-1], request(OPEN_FILE) + b"x", request(SET_QKEY),
                    request(2**32 + OPEN_FILE)):
        intruder = Intruder(fabric)
        intruder.send(message)
        intruder.require_the_end()
        expect(intruder.host.rig("status").stdout, "exited 1\n")
    expect(intruder.host.log().count("ibacm-monitor: cannot serve a request: Bad message"), 4)
