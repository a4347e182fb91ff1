"""Running the daemon with tests/fabric/intruder.c in it, and speaking to the monitor as the broker.

The messages are those of broker/monitor/messages.h.
"""
import collections
import ctypes
import itertools
import os
import signal
import socket
import struct

from . import acm
from .checks import expect, wait_until
from .fabric import BUILD, short_path
from .processes import has_ended, monitor_of, run_names

(OPEN_UVERBS, OPEN_UMAD, SET_QKEY, OPEN_PRELOAD, OPEN_LOG, READ_CONFIG, SWAP_CONFIG, START_WORKER,
 END_CHILD, OPEN_SHM, UNLINK_SHM) = range(11)
ANSWERED, CHILD_OPENED, CHILD_FAILING, CHILD_ENDED = range(4)
WORKER_FD_FILES, PIDFD_GETFD = 7, 438
FIRST_ID = 1 << 20  # above those that the broker has used

Result = collections.namedtuple("Result", "error files")


def request(kind, number=0, worker=0, name=b"", detail=0, mode=0, id=0):
    return struct.pack("4I64s2I", kind, id, worker, number, name, detail, mode)


def intruded(fabric, **settings):
    """Returns a program that runs the daemon with the intruder, and these in its environment."""
    wrapper = f"{fabric.directory}/intruded"
    variables = " ".join(f"{name}={value}" for name, value in settings.items())
    with open(wrapper, "w") as file:
        file.write(f'#!/bin/sh\n{variables} LD_PRELOAD="{BUILD}/fabric/intruder.so" '
                   f'exec "{BUILD}/ibacm" "$@"')
    os.chmod(wrapper, 0o755)
    return wrapper


class Intruder:
    """Starts the daemon on node2, and takes one of its processes over."""

    def __init__(self, fabric, *lines, program="ibacm", **settings):
        self.host = host = fabric.host(2)
        with short_path(host.file("/run")) as run, \
                socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as listener:
            listener.bind(f"{run}/intruder.sock")
            listener.listen()
            host.start(*lines, daemon=intruded(fabric, INTRUDE=program, **settings), join=False)
            self.orders = listener.accept()[0]
            os.unlink(f"{run}/intruder.sock")
        host.await_path(acm.by_lid(10))
        self.orders.settimeout(30)
        self.monitor, self.broker = monitor_of(host), host.pid
        os.kill(self.broker if program == "ibacm" else self.monitor, signal.SIGUSR1)

    def act(self, order):
        self.orders.send(order.encode())
        return struct.unpack("i", self.orders.recv(4))[0]

    def release(self):
        self.orders.close()


class Worker:
    """One that the test had the monitor start. It never asks for a file, so they stay queued."""

    def __init__(self, id, pid, sockets):
        self.id, self.pid, self.sockets = id, pid, sockets
        expect(bool(os.read(sockets[0].fileno(), 1000)), True, "the worker's first words")
        with os.fdopen(os.pidfd_open(pid)) as process:
            fd = ctypes.CDLL(None).syscall(PIDFD_GETFD, process.fileno(), WORKER_FD_FILES, 0)
        self.incoming = socket.socket(fileno=fd)
        self.incoming.setblocking(False)

    def received(self):
        """The files that the monitor has sent it since the last call."""
        try:
            return [open_file(fd) for fd in socket.recv_fds(self.incoming, 1, 4)[1]]
        except BlockingIOError:
            return []


def open_file(fd):
    return os.fdopen(fd, "rb", buffering=0)


class Broker(Intruder):
    def __init__(self, fabric, *lines, **settings):
        super().__init__(fabric, *lines, **settings)
        self.ids, self.ended = itertools.count(FIRST_ID), {}
        self.orders.send(b"monitor")
        self.socket = socket.socket(fileno=socket.recv_fds(self.orders, 4, 1)[1][0])

    def send(self, message, *fds):
        socket.send_fds(self.socket, [message], fds)

    def _receive(self, id, files):
        """Returns the error and the pid if this is the answer to request `id`."""
        data, fds, *_ = socket.recv_fds(self.socket, 200, 4)
        assert data, "the monitor has ended"
        kind, about, error, status, pid = struct.unpack_from("IIiii", data)
        opened = list(map(open_file, fds))
        if about == id:
            files += opened
        if kind == CHILD_ENDED:
            self.ended[about] = os.waitstatus_to_exitcode(status)
        return (-error, pid) if (kind, about) == (ANSWERED, id) else None

    def begin(self, kind, *arguments, fd=None, **fields):
        """Returns the request's id, the error, the child's pid and the files so far."""
        id, files = next(self.ids), []
        self.send(request(kind, *arguments, id=id, **fields), *([] if fd is None else [fd]))
        while not (answer := self._receive(id, files)):
            pass
        return id, *answer, files

    def await_end(self, id, files=None):
        while id not in self.ended:
            self._receive(id, [] if files is None else files)
        return self.ended.pop(id)

    def call(self, kind, *arguments, **fields):
        """Also waits for the errand or the reader, if there is one."""
        id, error, pid, files = self.begin(kind, *arguments, **fields)
        return Result(self.await_end(id, files) if pid else error, files)

    def start_worker(self, index=0):
        id, error, pid, sockets = self.begin(START_WORKER, index)
        expect(error, 0, "the error from starting a worker")
        return Worker(id, pid, sockets)

    def end_worker(self, worker):
        self.call(END_CHILD, worker.id)
        self.await_end(worker.id)

    def release(self):
        self.socket.close()
        super().release()

    def require_the_end(self):
        """The monitor ends, and cleans up, while the broker is still in the intruder's hands."""
        wait_until(lambda: has_ended(self.monitor), "the monitor to end", seconds=10)
        expect((run_names(self.host), self.host.workers()), ([], []), "what is left")
        self.release()
        wait_until(lambda: has_ended(self.broker), "the broker to end")
