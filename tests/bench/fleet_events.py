"""A fleet of hosts on one fabric, the events that it goes through, and what each costs the SA."""
import collections
import concurrent.futures
import contextlib
import os
import signal
import subprocess
import time

from bed import wait_until
from servers import ACMLOAD, MEASURED_CPU, bystander, figures_of, pinned

SM, STANDBY_SM, BYSTANDER, FIRST_HOST = 1, 2, 3, 4
RANKS = 4
BOOT_WAVES, RESTART_BATCHES = 4, 8
# Longer than OpenSM tries a Report.
QUIET_SECONDS = 1

Setup = collections.namedtuple("Setup", "title daemon lines")
SETUPS = {"none": Setup("no daemon", None, ()),
          "stock": Setup("stock", "stock", ()),
          "default": Setup("ours, defaults", "", ()),
          "notices": Setup("ours, notices", "", ("sa_notices yes",)),
          "large": Setup("ours, large subnet", "", ("sa_notices no",))}
EVENTS = {"boot": "mass boot", "job": "first job", "again": "second job",
          "failover": "SM failover, then a job", "restart": "rolling restart",
          "power": "half lose power and return"}


def for_each(hosts, action):
    with concurrent.futures.ThreadPoolExecutor(8) as pool:
        list(pool.map(action, hosts))


class Fleet:
    """Its methods up_to_first_job and after_first_job fill `costs`, by event."""

    def __init__(self, fabric):
        self.fabric = fabric
        self.hosts = [fabric.host(number) for number in range(FIRST_HOST, fabric.size + 1)]
        with pinned(MEASURED_CPU):
            fabric.host(BYSTANDER).file("/")
        for_each(self.hosts, lambda host: host.file("/"))
        self.setup = self.costs = self.before = self.job_ended = None
        self.refused = 0

    # What happens

    def set_links(self, hosts, up):
        self.fabric.sim("\n".join(f'{"ReLink" if up else "Unlink"} "{host.name}"' for host in hosts))
        self.fabric.sm("sweep")

    def power_on(self, hosts):
        self.set_links(hosts, True)
        if self.setup.daemon is not None:
            for_each(hosts, lambda host: host.start(*self.setup.lines, daemon=self.setup.daemon))

    def power_off(self, hosts):
        if self.setup.daemon is not None:
            for pid in [pid for host in hosts for pid in host.processes()]:
                with contextlib.suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)
        self.set_links(hosts, False)

    def start_sm(self, on):
        """The SM stands for a machine of its own, so the fleet keeps off its CPU."""
        self.fabric.sm("stop")
        # OpenSM 3.3 dies when unanswered Reports fill its table of 1,000 outstanding MADs.
        room = {"OSM_UMAD_MAX_PENDING": str(self.fabric.size ** 2)}
        with pinned(MEASURED_CPU):
            self.fabric.sm("start", on=on, **room if self.setup is SETUPS["notices"] else {})

    def boot(self):
        for wave in range(BOOT_WAVES):
            self.power_on(self.hosts[wave::BOOT_WAVES])

    def restart(self):
        for batch in range(RESTART_BATCHES):
            hosts = self.hosts[batch::RESTART_BATCHES]
            if self.setup.daemon is not None:
                for_each(hosts, lambda host: host.stop())
            self.set_links(hosts, False)
            self.power_on(hosts)

    def lose_power(self):
        self.power_off(self.hosts[::2])
        self.settle()
        self.power_on(self.hosts[::2])

    def start_ranks(self, host, mode, asks_sa, *options, stdin=None):
        socket = host.file("/run/rig/umad.sock" if asks_sa else "/run/ibacm-unix.sock")
        return subprocess.Popen(
            list(map(str, (ACMLOAD, mode, socket, *["-S"] * asks_sa, "-G", "-s", host.number,
                           "-c", RANKS, "-w", 60, "-t", 600, *options))),
            stdin=stdin, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)

    def refusals(self, host, ranks, count):
        """Waits for the ranks, which must have got `count` right paths or errors."""
        output = ranks.communicate()[0]
        figures = figures_of(output)
        assert figures.get("ok", 0) + figures.get("bad_status", 0) == count, \
            f"{self.setup.title}: wrong or missing answers on {host.name}: {output}"
        return int(figures["bad_status"])

    def finish_job(self, jobs):
        """For each error, a rank then asks the SA for a path itself, as librdmacm does."""
        refused = {host: self.refusals(host, ranks, RANKS * (len(jobs) - 1))
                   for host, ranks in jobs.items()}
        self.refused += sum(refused.values())
        retries = {host: self.start_ranks(host, "cold", True, "-l", 1, "-d", FIRST_HOST - 1,
                                          "-n", count) for host, count in refused.items() if count}
        for host, ranks in retries.items():
            assert not self.refusals(host, ranks, refused[host]), f"the SA failed {host.name}"

    @contextlib.contextmanager
    def job_ready(self):
        """Yields a function that lets every rank go at once, and checks all their answers."""
        gate, opener = os.pipe()
        with open(gate), open(opener, "w") as start:
            jobs = {host: self.start_ranks(host, "job", self.setup.daemon is None, "-l", FIRST_HOST,
                                           "-d", len(self.hosts), stdin=gate)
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
                "refused": self.refused, "multicasts": total["multicasts"], **self.fabric.sa_counts(),
                "cpu_ms": 1000 * self.fabric.sm_cpu_seconds(),
                "chatter": total["sa_requests"] - total["path_queries"] + total["multicasts"]}

    def settle(self):
        """Waits for what an event sets off. Checks of paths may go on, and count for the next."""
        seen = collections.deque(maxlen=5)

        def is_quiet():
            totals = self.totals()
            seen.append((totals["chatter"], totals["reports"], totals["failed_reports"]))
            return seen.count(seen[0]) == seen.maxlen

        wait_until(is_quiet, "the fleet to fall quiet", 120, QUIET_SECONDS / (seen.maxlen - 1))

    def measure(self, event, action):
        """All since the last event is charged to this one, so that nothing goes uncounted."""
        with bystander(self.fabric.host(BYSTANDER)) as watched:
            began = time.monotonic()
            action()
            seconds = time.monotonic() - began
        self.settle()
        after = self.totals()
        self.costs[event] = {**{key: after[key] - self.before[key] for key in after},
                             "seconds": seconds, "wait_ms": watched["max_us"] / 1000}
        self.before = after

    def up_to_first_job(self, setup, rounds):
        """Keeps the round with the median CPU time, since that of one short job varies widely."""
        self.setup, measured = setup, []
        self.set_links(self.hosts, False)
        for _ in range(rounds):
            if measured:
                self.power_off(self.hosts)
            self.start_sm(SM)
            self.costs, self.before = {}, self.totals()
            self.measure("boot", self.boot)
            with self.job_ready() as job:
                self.measure("job", job)
            measured.append(self.costs)
        self.costs = sorted(measured, key=lambda costs: costs["job"]["cpu_ms"])[rounds // 2]
        self.job_ended = time.monotonic()

    def after_first_job(self, idle_seconds):
        if self.setup.daemon == "":  # only our caches age
            time.sleep(max(0, self.job_ended + idle_seconds - time.monotonic()))
        with self.job_ready() as job:
            self.measure("again", job)
        with self.job_ready() as job:
            self.before["cpu_ms"] = 0  # the new SM's own clock
            self.start_sm(STANDBY_SM)
            self.measure("failover", job)
        self.measure("restart", self.restart)
        self.measure("power", self.lose_power)
        with self.job_ready() as job:
            job()
        assert self.refused == self.before["refused"], f"{self.setup.title}: errors in the last job"
        self.power_off(self.hosts)
