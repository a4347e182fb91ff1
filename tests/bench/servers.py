"""The servers that are compared, pinned to one CPU, and the load that is put on them."""
import contextlib
import os
import random
import subprocess

from bed import BUILD, STOCK, acm, wait_until

ACMLOAD = f"{BUILD}/bench/acmload"
*_others, _last = sorted(os.sched_getaffinity(0))
# The simulator, the SM and the peer stand for other machines, so they keep off the measured CPU.
MEASURED_CPU, FABRIC_CPUS = {_last}, set(_others) or {_last}
FIRST_DESTINATION = 11
PEER = 7


@contextlib.contextmanager
def pinned(cpus):
    """What is started in here stays on these CPUs."""
    before = os.sched_getaffinity(0)
    os.sched_setaffinity(0, cpus)
    try:
        yield
    finally:
        os.sched_setaffinity(0, before)


class Server:
    """Listens at `socket` and is made of the processes `pids`."""
    socket, pids = "", ()

    def command(self, mode, *options):
        charged = [word for pid in self.pids for word in ("-p", pid)]
        return list(map(str, (ACMLOAD, mode, self.socket, "-l", FIRST_DESTINATION, *charged,
                              *options)))

    def load(self, mode, *options):
        """acmload's figures. One wrong or missing reply ends the benchmark."""
        command = self.command(mode, *options)
        with pinned(MEASURED_CPU):
            result = subprocess.run(command, capture_output=True, text=True)
        assert not result.returncode, f"{' '.join(command)}\n{result.stdout}{result.stderr}"
        return {key: float(value) for key, value in
                (field.split("=") for field in result.stdout.split()[1:])}

    @contextlib.contextmanager
    def idle_connections(self, count):
        with subprocess.Popen(self.command("hold", "-i", count), stdin=subprocess.PIPE,
                              stdout=subprocess.PIPE, text=True) as holder:
            assert holder.stdout.readline() == "holding\n", f"no room for {count} connections"
            yield


class Floor(Server):
    number = 2

    def __init__(self, fabric):
        self.socket = fabric.host(self.number).file("/run/floor.sock")

    def __enter__(self):
        with pinned(MEASURED_CPU):
            # In a session of its own, as the daemons are: the scheduler groups by session.
            self.process = subprocess.Popen(self.command("echo-server", "-t", 3600),
                                            start_new_session=True)
        self.pids = [self.process.pid]
        wait_until(lambda: os.path.exists(self.socket), "the floor")
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()


class Daemon(Server):
    def __init__(self, fabric, number, *lines, daemon=""):
        self.host, self.number, self.lines, self.daemon = fabric.host(number), number, lines, daemon
        self.socket = self.host.file("/run/ibacm-unix.sock")

    @property
    def pids(self):
        return self.host.processes()

    def restart(self):
        """Leaves it answering, with none of the destinations cached."""
        with pinned(MEASURED_CPU):
            self.host.start(*self.lines, daemon=self.daemon)
        self.host.await_path(acm.by_lid(1))
        return self

    def resident_kb(self):
        return self.load("latency", "-l", 1, "-n", 1)["rss_kb"]

    def fill(self, destinations, clients=1):
        """Asks for each destination once."""
        return self.load("cold", "-d", destinations, "-c", clients, "-t", 600)


def ours(fabric):
    return Daemon(fabric, 2)


def stock(fabric):
    return Daemon(fabric, 3, daemon="stock")


def forwarding(fabric):
    """Our daemon with stock's provider, which grants no leases."""
    return Daemon(fabric, 4, f"provider_lib_path {STOCK}/libdir/ibacm")


def deep_stock(fabric):
    return Daemon(fabric, 5, "sa_depth 64", daemon="stock")


def interleave(servers, rounds, measure):
    """Measures each server once a round, in a changing order. Gives each one's list of figures."""
    shuffler = random.Random(rounds)
    figures = {name: [] for name in servers}
    for _ in range(rounds):
        for name in shuffler.sample(list(servers), len(servers)):
            figures[name].append(measure(servers[name]))
    return figures
