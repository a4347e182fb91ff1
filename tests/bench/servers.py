"""The servers that are compared, pinned to one CPU, and the load that is put on them."""
import contextlib
import os
import random
import re
import shutil
import subprocess
import sys
import tempfile

from bed import BUILD, STOCK, Fabric, acm, wait_until
from bed.root import give_back

ACMLOAD = f"{BUILD}/bench/acmload"
*_others, _last = sorted(os.sched_getaffinity(0))
# The simulator, the SM and the peer stand for other machines, so they keep off the measured CPU.
MEASURED_CPU, FABRIC_CPUS = {_last}, set(_others) or {_last}
FIRST_DESTINATION = 11
PEER = 7
FIXED_PORT = 7174


@contextlib.contextmanager
def pinned(cpus):
    """What is started in here stays on these CPUs."""
    before = os.sched_getaffinity(0)
    os.sched_setaffinity(0, cpus)
    try:
        yield
    finally:
        os.sched_setaffinity(0, before)


@contextlib.contextmanager
def workplace(prefix):
    """A directory for fabrics, which stays if a check fails."""
    os.sched_setaffinity(0, FABRIC_CPUS)
    os.environ.setdefault("SM_WAIT", "600")
    directory = tempfile.mkdtemp(prefix=prefix, dir=BUILD)
    try:
        yield directory
    except AssertionError as failure:
        sys.exit(f"{failure}\nThe logs are in {directory}")
    finally:
        give_back(directory)
    shutil.rmtree(directory)


def fabric(directory, hosts):
    print(f"Starting a fabric of {hosts:,} hosts", file=sys.stderr, flush=True)
    return Fabric(f"{directory}/{hosts}", hosts=hosts)


def figures_of(output):
    """From acmload's line of results."""
    return {key: float(value) for key, value in re.findall(r"(\w+)=(-?[\d.]+)", output)}


@contextlib.contextmanager
def bystander(host):
    """Keeps asking the SA for a path. Yields a dictionary, which gets its figures at the end."""
    figures = {}
    with pinned(MEASURED_CPU):
        process = subprocess.Popen(
            [ACMLOAD, "bystander", host.file("/run/rig/umad.sock"), "-S", "-G", "-l", "1",
             "-s", str(host.number)], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
    with process:
        process.stdout.readline()
        yield figures
        output = process.communicate()[0]
    assert not process.returncode, f"the SA failed the bystander: {output}"
    figures.update(figures_of(output))


class Server:
    """Listens at `socket` and is made of the processes `pids`."""
    socket, pids = "", ()

    def command(self, mode, *options):
        charged = [word for pid in self.pids for word in ("-p", pid)]
        return list(map(str, (ACMLOAD, mode, self.socket, "-l", FIRST_DESTINATION, *charged,
                              *options)))

    def load(self, mode, *options, may_fail=False):
        """acmload's figures. A wrong or missing reply ends the benchmark, and so does an error."""
        command = self.command(mode, *options)
        with pinned(MEASURED_CPU):
            result = subprocess.run(command, capture_output=True, text=True, input="")
        assert not result.returncode or may_fail and "bad_reply=0 lost=0" in result.stdout, \
            f"{' '.join(command)}\n{result.stdout}{result.stderr}"
        return figures_of(result.stdout)

    def fill(self, destinations, clients=1):
        """Asks for each destination once."""
        return self.load("cold", "-d", destinations, "-c", clients, "-t", 600)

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


class NoDaemon(Server):
    """The client asks the SA itself. Only the processes in `charged` count for CPU time."""
    number = 6

    def __init__(self, fabric, charged=()):
        self.host, self.pids = fabric.host(self.number), charged
        self.socket = self.host.file("/run/rig/umad.sock")

    def command(self, mode, *options):
        return super().command(mode, "-S", "-s", self.number, *options)

    def load(self, *arguments, **keywords):
        figures = super().load(*arguments, **keywords)
        return figures if self.pids else {**figures, "cpu_us_per_req": 0}

    def restart(self):
        return self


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


def ours(fabric):
    return Daemon(fabric, 2)


def stock(fabric):
    return Daemon(fabric, 3, daemon="stock")


def forwarding(fabric):
    """Our daemon with stock's provider, which grants no leases."""
    return Daemon(fabric, 4, f"provider_lib_path {STOCK}/libdir/ibacm")


def deep_stock(fabric):
    return Daemon(fabric, 5, "sa_depth 64", daemon="stock")


def without_tables(fabric, number=9):
    return Daemon(fabric, number, "sa_tables no")


def baseline(fabric, program):
    """Another build of this daemon."""
    return Daemon(fabric, 8, daemon=program)


def interleave(servers, rounds, measure):
    """Measures each server once a round, in a changing order. Gives each one's list of figures."""
    shuffler = random.Random(rounds)
    figures = {name: [] for name in servers}
    for _ in range(rounds):
        for name in shuffler.sample(list(servers), len(servers)):
            figures[name].append(measure(servers[name]))
    return figures
