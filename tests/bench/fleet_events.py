"""A fleet of hosts on one fabric, the events that it goes through, and what each costs the SA."""
import collections
import concurrent.futures
import contextlib
import os
import subprocess
import time

from bed import wait_until
from bed.jobs import PORT_WORD_SECONDS, SA_WORD_SECONDS
from servers import ACMLOAD, FIXED_PORT, MEASURED_CPU, bystander, figures_of, pinned

SM, STANDBY_SM, BYSTANDER, FIRST_HOST = 1, 2, 3, 4
RANKS, SERVERS, TRICKLE_LOOK_UPS = 4, 4, 50
QUIET_SECONDS = 0.6

Setup = collections.namedtuple("Setup", "title daemon")
SETUPS = {"none": Setup("no daemon", None), "stock": Setup("stock", "stock"),
          "ours": Setup("ours", "")}
EVENTS = {"boot": "the daemons start",
          "job": "first all-to-all job",
          "again": "the job again",
          "reconnect": "every host reconnects to four servers",
          "retry": "and again a second later",
          "failover": "SM failover, then the job",
          "trickle": "a trickle",
          "qos": "first job with QoS, one port number",
          "ephemeral": "first job with QoS, ephemeral ports",
          "by_ip": "first job by IP address"}


def for_each(hosts, action):
    with concurrent.futures.ThreadPoolExecutor(8) as pool:
        list(pool.map(action, hosts))


class Fleet:
    """Each of SCENES starts from empty caches, and adds its events to `costs`."""

    def __init__(self, fabric):
        self.fabric = fabric
        self.hosts = [fabric.host(number) for number in range(FIRST_HOST, fabric.size + 1)]
        with pinned(MEASURED_CPU):
            fabric.host(BYSTANDER).file("/")
        for_each(self.hosts, lambda host: host.file("/"))
        self.setup = self.before = self.probes_before = None
        self.costs, self.refused = {}, 0

    # What happens

    def start_sm(self, on, flags=""):
        """The SM stands for a machine of its own, so the fleet keeps off its CPU."""
        self.fabric.sm("stop")
        with pinned(MEASURED_CPU):
            self.fabric.sm("start", on=on, OSM_ARGS=flags)

    def stop_daemons(self):
        if self.setup.daemon is not None:
            for_each(self.hosts, lambda host: host.stop())

    def start_daemons(self):
        if self.setup.daemon is not None:
            for_each(self.hosts, lambda host: host.start(daemon=self.setup.daemon))

    def boot(self, sm_flags=""):
        self.stop_daemons()
        self.start_sm(SM, sm_flags)
        self.before, self.probes_before = self.totals(), self.fabric.probes_at()
        self.measure("boot", self.start_daemons)

    def let_age(self, seconds):
        if self.setup is SETUPS["ours"]:
            time.sleep(seconds)

    def start_ranks(self, host, mode, asks_sa, *options, stdin=None):
        socket = host.file("/run/rig/umad.sock" if asks_sa else "/run/ibacm-unix.sock")
        return subprocess.Popen(
            list(map(str, (ACMLOAD, mode, socket, *["-S"] * asks_sa, "-G", "-s", host.number,
                           "-c", RANKS, "-w", 120, "-t", 600, *options))),
            stdin=stdin, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)

    def refusals(self, host, ranks):
        """Waits for the ranks, which must have got a right path or an error for each request."""
        output = ranks.communicate()[0]
        assert " bad_reply=0 lost=0 unsent=0 " in output, \
            f"{self.setup.title}: wrong or missing answers on {host.name}: {output}"
        return int(figures_of(output)["bad_status"])

    def finish_job(self, jobs):
        """For each error, the host then asks the SA for a path itself, as the kernel does."""
        refused = {host: self.refusals(host, ranks) for host, ranks in jobs.items()}
        self.refused += sum(refused.values())
        retries = {host: self.start_ranks(host, "cold", True, "-l", 1, "-d", FIRST_HOST - 1,
                                          "-n", count) for host, count in refused.items() if count}
        for host, ranks in retries.items():
            assert not self.refusals(host, ranks), f"the SA failed {host.name}"

    @contextlib.contextmanager
    def ready(self, *options, mode="job"):
        """Yields a function that lets every rank go at once, and checks all their answers."""
        gate, opener = os.pipe()
        with open(gate), open(opener, "w") as start:
            jobs = {host: self.start_ranks(host, mode, self.setup.daemon is None, "-l", FIRST_HOST,
                                           "-d", len(self.hosts), *options, stdin=gate)
                    for host in self.hosts}
            for host, ranks in jobs.items():
                line = ranks.stdout.readline()
                assert line == "ready\n", f"{host.name}: {line}"
            yield lambda: start.close() or self.finish_job(jobs)

    # What it costs

    def totals(self):
        total = collections.Counter()
        for host in self.hosts:
            total.update(host.counts())
        return {"requests": total["sa_requests"] + total["sa_resends"], "tables": total["tables"],
                "packets": total["sa_packets"], "multicasts": total["multicasts"],
                "refused": self.refused, "cpu_ms": 1000 * self.fabric.sm_cpu_seconds()}

    def settle(self):
        """Waits for what an event sets off."""
        seen = collections.deque(maxlen=4)

        def is_quiet():
            totals = self.totals()
            seen.append((totals["packets"], totals["multicasts"]))
            return seen.count(seen[0]) == seen.maxlen

        wait_until(is_quiet, "the fleet to fall quiet", 120, QUIET_SECONDS / (seen.maxlen - 1))

    def measure(self, event, action):
        """All since the last event is charged to this one, so that nothing goes uncounted."""
        with bystander(self.fabric.host(BYSTANDER)) as watched:
            began = time.monotonic()
            action()
            seconds = time.monotonic() - began
        self.settle()
        after, probes = self.totals(), self.fabric.probes_at()
        self.costs[event] = {
            **{key: after[key] - self.before[key] for key in after},
            "probes": max(probes[number] - self.probes_before[number] for number in probes),
            "seconds": seconds, "wait_ms": watched["max_us"] / 1000}
        self.before, self.probes_before = after, probes

    def measure_job(self, event, *options, mode="job"):
        with self.ready(*options, mode=mode) as job:
            self.measure(event, job)

    # The scenes

    def jobs(self, rounds=1):
        """Keeps the first job with the median CPU time, since that of one varies widely."""
        first_jobs = []
        for _ in range(rounds):
            self.boot()
            self.measure_job("job")
            first_jobs.append(self.costs["job"])
        self.costs["job"] = sorted(first_jobs, key=lambda cost: cost["cpu_ms"])[rounds // 2]
        self.let_age(SA_WORD_SECONDS)
        self.measure_job("again")
        to_servers = "-c", 1, "-d", SERVERS
        with self.ready(*to_servers) as first, self.ready(*to_servers) as second:
            self.let_age(SA_WORD_SECONDS)
            self.measure("reconnect", first)
            self.let_age(PORT_WORD_SECONDS - QUIET_SECONDS)
            self.measure("retry", second)
        with self.ready() as job:
            self.before["cpu_ms"] = 0  # the new SM's own clock
            self.start_sm(STANDBY_SM)
            self.measure("failover", job)

    def trickle(self):
        self.boot()
        self.measure_job("trickle", "-n", TRICKLE_LOOK_UPS, mode="trickle")

    def qos(self):
        self.boot("-Q")
        self.measure_job("qos", "-P", FIXED_PORT)
        self.boot("-Q")
        self.measure_job("ephemeral", "-E")

    def by_ip(self):
        if self.setup.daemon is not None:
            self.boot()
            self.measure_job("by_ip", "-I")


SCENES = ("jobs", "trickle", "qos", "by_ip")
