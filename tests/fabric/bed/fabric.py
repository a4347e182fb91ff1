"""A rig of its own, and the hosts on it. Needs root."""
import contextlib
import json
import os
import re
import shutil
import signal
import socket
import struct
import subprocess
import time

from . import acm, subnet
from .checks import wait_until

TOP = os.path.abspath(f"{os.path.dirname(__file__)}/../../..")
BUILD = os.path.join(TOP, os.environ.get("BUILD", "build"))
STOCK = f"{BUILD}/stock"
RIG = f"{TOP}/tests/fabric/rig"
RIG_SETTINGS = ("HOST", "DAEMON", "OPTS_FILE", "ADDR_FILE", "SM_HOST", "OSM_ARGS", "PARTITIONS",
                "REREGISTER")
EVENTS = {"port_active": 9, "port_error": 10, "lid_change": 11, "pkey_change": 12,
          "sm_change": 13, "client_reregister": 17, "gid_change": 18}


@contextlib.contextmanager
def short_path(path):
    """A name for a socket that fits sun_path, and that any user of this process can reach."""
    fd = os.open(path, os.O_PATH)
    try:
        yield f"/proc/self/fd/{fd}"
    finally:
        os.close(fd)


def read_file(path):
    with open(path, errors="backslashreplace") as file:
        return file.read()


def memory_kb(process):
    """What /proc/PID has in memory, other than programs and libraries."""
    return sum(map(int, re.findall(r"Rss(?:Anon|Shmem):\s*(\d+)", read_file(f"{process}/status"))))


def descendants(pid):
    """Those that end meanwhile may be left out."""
    try:
        children = list(map(int, read_file(f"/proc/{pid}/task/{pid}/children").split()))
    except (FileNotFoundError, ProcessLookupError):
        return []
    return children + [each for child in children for each in descendants(child)]


def is_worker(pid):
    try:
        return os.path.basename(os.readlink(f"/proc/{pid}/exe")).startswith("ibacm-worker")
    except (FileNotFoundError, ProcessLookupError):
        return False


class Fabric:
    """OpenSM runs on node1. With `qos` it follows qos-policy.conf."""

    def __init__(self, directory, hosts=128, qos=False, partitions="", osm_args=""):
        self.directory, self.size, self._hosts = directory, hosts, {}
        self._environment = {
            **{key: value for key, value in os.environ.items() if key not in RIG_SETTINGS},
            "RIG_DIR": directory, "RIG_OWNER": str(os.getpid()), "PARTITIONS": partitions,
            "OSM_ARGS": f"{osm_args} -Q" if qos else osm_args}

    def __enter__(self):
        self.rig("up", self.size, timeout=60 + int(self._environment.get("SM_WAIT", 120)))
        return self

    def __exit__(self, *_):
        self.rig("down")

    def rig(self, *words, check=True, timeout=180, stdin="", **settings):
        result = subprocess.run([RIG, *map(str, words)], env={**self._environment, **settings},
                                input=stdin, capture_output=True, text=True, timeout=timeout,
                                errors="backslashreplace")
        assert not (check and result.returncode), \
            f"{words} exited with {result.returncode}:\n{result.stdout}{result.stderr}"
        return result

    def host(self, number):
        return self._hosts.setdefault(number, Host(self, number))

    def start(self, *lines, **settings):
        """Starts the daemon on node2, and returns that host."""
        return self.host(2).start(*lines, **settings)

    def sim(self, command):
        self.rig("sim", command)

    def sm(self, verb, on=1, announced=True, **environment):
        """start, stop, restart or sweep. Returns once the subnet is up.

        Hosts get no ClientReregister from an SM that is not `announced`.
        """
        self.rig("sm", verb, SM_HOST=f"node{on}", REREGISTER="yes" if announced else "no",
                 **environment)

    def change_lids(self, lids, announced=True):
        """Takes the new LIDs by host number, and restarts the SM."""
        self.rig("lids", *(word for number, lid in lids.items() for word in (f"node{number}", lid)),
                 REREGISTER="yes" if announced else "no")

    def set_partition(self, pkey, numbers):
        """Leaves the default partition and this one, which has these hosts as full members."""
        members = ",\n".join(f"{acm.node_guid(number)}=full" for number in numbers)
        with open(f"{self.directory}/partitions.conf", "w") as file:
            file.write(f"Default=0x7fff,ipoib : ALL=full ;\nOther={pkey & 0x7fff} :\n{members} ;\n")
        self.sm("sweep")

    def set_links(self, numbers, up):
        """Plugs or unplugs hosts together, with no sweep."""
        self.sim("\n".join(f'{"ReLink" if up else "Unlink"} "node{number}"' for number in numbers))

    @property
    def sm_pid(self):
        return int(read_file(f"{self.directory}/opensm.pid").split()[0])

    def sm_cpu_seconds(self):
        return time.clock_gettime(~self.sm_pid << 3 | 2)  # as clock_getcpuclockid() gives

    def sa_counts(self):
        """The Reports that every SM so far has sent, and how many of them nobody answered."""
        with open(f"{self.directory}/sa-counts", "rb") as file:
            return dict(zip(("reports", "failed_reports"), struct.unpack("=QQ", file.read())))

    def mute(self, is_mute=True):
        """No port answers probes, though all else goes on."""
        subnet.set_mute(self.directory, 1, self.size, is_mute)

    def probes_at(self):
        """How many probes have reached each host's port, by its number."""
        return subnet.probes_at(self.directory, self.size)


class Host:
    def __init__(self, fabric, number):
        self.fabric, self.number, self.name = fabric, number, f"node{number}"
        self.ip, self.gid = acm.node_ip(number), acm.node_gid(number)
        self.directory = f"{fabric.directory}/{self.name}"  # the host's /run/rig
        self._root = None

    def rig(self, *words, **arguments):
        return self.fabric.rig(*words, HOST=self.name, **arguments)

    # Files and programs

    def file(self, path):
        """Where a path of the host's is found from outside."""
        if not self._root:
            self.rig("run", "true")
            self._root = f"/proc/{read_file(f'{self.directory}.ns.pid').split()[0]}/root"
        return self._root + path

    def write(self, path, content):
        """Writes under the host's /etc or /run, and returns the path."""
        assert path.startswith(("/etc/", "/run/")), "the rest of the tree is the real machine's"
        os.makedirs(os.path.dirname(self.file(path)), exist_ok=True)
        with open(self.file(path), "wb") as file:
            file.write(content.encode() if isinstance(content, str) else content)
        return path

    def run(self, *command, uid=0, **arguments):
        """Returns a CompletedProcess, which must have succeeded unless check=False."""
        if uid:
            program = command[0]
            if program.startswith(BUILD):  # other users may be locked out of the checkout
                program = f"/run/rig/{os.path.basename(program)}"
                shutil.copyfile(command[0], self.file(program))
                os.chmod(self.file(program), 0o755)
            command = ("setpriv", f"--reuid={uid}", f"--regid={uid}", "--clear-groups", program,
                       *command[1:])
        return self.rig("run", *command, **arguments)

    def ctl(self, *words, **arguments):
        return self.run(f"{BUILD}/ibacmctl", *words, **arguments)

    def ctl_json(self, *words, **arguments):
        return json.loads(self.ctl("--json", *words, **arguments).stdout)

    # The daemon

    def start(self, *lines, daemon="", addresses=None, join=True, **settings):
        """(Re)starts the daemon with these option lines.

        `daemon` may be "stock", and `addresses` the text of an address file. With `join` it waits
        until the provider has attached to its multicast group, otherwise only for the socket.
        """
        if addresses is not None:
            settings["ADDR_FILE"] = self.write("/etc/rdma/addresses.cfg", addresses)
        before = self.counts()["attaches"]
        self.rig("start", *lines, DAEMON=daemon, JOIN_WAIT="0", **settings)
        if join:
            wait_until(lambda: self.counts()["attaches"] > before, f"{self.name} to join")
        return self

    def stop(self):
        self.rig("stop")

    @property
    def pid(self):
        return int(read_file(f"{self.directory}.daemon.pid").split()[0])

    def processes(self):
        """The daemon, and all that it has started."""
        return [self.pid, *descendants(self.pid)]

    def workers(self):
        return list(filter(is_worker, descendants(self.pid)))

    def provider(self, name="ibacmp"):
        """Its record in `ibacmctl status`, or None."""
        return next((p for p in self.ctl_json("status")["providers"] if p["name"] == name), None)

    def kill_worker(self):
        """Kills the only worker, and returns when its successor exists."""
        [old] = wait_until(self.workers, "a worker")
        os.kill(old, signal.SIGKILL)
        wait_until(lambda: set(self.workers()) - {old}, "a new worker", pause=0.002)

    def log(self):
        return read_file(f"{self.directory}/acm.log")

    def _sum(self, measure):
        total = 0
        for pid in self.processes():
            # The monitor has children that live for a moment.
            with contextlib.suppress(FileNotFoundError, ProcessLookupError):
                total += measure(f"/proc/{pid}")
        return total

    def memory_kb(self):
        """Of all the daemon's processes together, as are the next three."""
        return self._sum(memory_kb)

    def open_files(self):
        return self._sum(lambda p: len(os.listdir(f"{p}/fd")))

    def cpu_seconds(self):
        ticks = self._sum(lambda p: sum(map(int, read_file(f"{p}/stat").split()[13:15])))
        return ticks / os.sysconf("SC_CLK_TCK")

    def wakeups(self):
        return self._sum(lambda p: sum(
            int(re.search(r"\nvoluntary_ctxt_switches:\s*(\d+)",
                          read_file(f"{p}/task/{task}/status"))[1])
            for task in os.listdir(f"{p}/task")))

    # Clients

    def connect(self, uid=0, timeout=30, path="/run/ibacm-unix.sock"):
        """Another `uid` is the whole process's for a moment, so use it with no threads running."""
        with short_path(self.file(path)) as address:
            if not uid:
                return acm.Client(address, timeout)
            os.seteuid(uid)
            try:
                return acm.Client(address, timeout)
            finally:
                os.seteuid(0)

    def ask(self, request, **arguments):
        with self.connect(**arguments) as client:
            return client.ask(request)

    def resolve(self, request):
        """The path, which must be found at the first try."""
        reply = self.ask(request)
        assert reply.status == acm.OK, f"{self.name} answered {reply}"
        return reply.path

    def await_path(self, request, seconds=30):
        return wait_until(lambda: self.ask(request).path, f"a path from {self.name}", seconds)

    def counters(self):
        body = self.ask(acm.message(opcode=acm.PERF)).body
        return acm.Counters(*(int.from_bytes(body[i:i + 8]) for i in range(0, 56, 8)))

    def saquery(self, destination, *flags):
        """The SA's own path from here to a host's number, or None. It counts as a path query."""
        output = self.run("saquery", "PR", "--sgid", self.gid, "--dgid", acm.node_gid(destination),
                          *flags).stdout
        field = dict(re.findall(r"(\w+)\.\.+(\S+)", output.split("preference")[0]))
        if not field:
            return None
        numbers = (int(field[key], 0) for key in (
            "dlid", "slid", "hop_flow_raw", "tclass", "num_path_revers", "pkey", "qos_class", "sl",
            "mtu", "rate", "pkt_life"))
        return acm.Path(int(field["service_id"], 0), field["dgid"], field["sgid"], *numbers,
                        int(re.search(r"preference\.+(\S+)", output)[1], 0))

    # Faults

    def fault(self, *words):
        """Gives the bridge one of the orders in bridge/control.c."""
        self.file("/")
        with short_path(f"{self.directory}/control.sock") as address, \
                socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as control:
            control.settimeout(30)
            control.connect(address)
            control.send(" ".join(map(str, words)).encode())
            answer = control.recv(1024).decode()
        assert answer != "error", f"no such order: {words}"
        return answer

    def counts(self):
        """What the port has sent and received since the fabric came up."""
        return {key: int(value) for key, value in re.findall(r"(\w+)=(\d+)", self.fault("counts"))}

    def sa(self, reachable):
        self.fault("sa-loss", 0 if reachable else 100)

    def mute(self, is_mute=True):
        """The port answers no probes. It need not have a bridge."""
        subnet.set_mute(self.fabric.directory, self.number, 1, is_mute)

    def event(self, name):
        self.fault("event", EVENTS[name])

    def report(self, mad, slid=1):
        self.fault("report", slid, mad.hex())

    def link(self, up):
        self.rig("link", "on" if up else "off")

    def change_lid(self, lid):
        """This restarts the SM, so every host re-registers."""
        self.rig("lid", lid)
