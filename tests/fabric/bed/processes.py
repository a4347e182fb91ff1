"""What the kernel says of the daemon's processes."""
import ctypes
import os
import re

from .fabric import read_file

BROKER_UID = 61026


def status_of(pid):
    return {key: value.split()
            for key, value in re.findall(r"(\w+):(.*)", read_file(f"/proc/{pid}/status"))}


def has_ended(pid):
    return not os.path.exists(f"/proc/{pid}/exe")


def monitor_of(host, broker=None):
    broker = broker or host.pid
    [monitor] = read_file(f"/proc/{broker}/task/{broker}/children").split()
    return int(monitor)


def run_names(host):
    """The daemon's sockets and links in /run."""
    return sorted(name for name in os.listdir(host.file("/run"))
                  if name.startswith("ibacm") and name != "ibacm.pid")


def kernel_has_landlock():
    create_ruleset, ask_version = 444, 1
    return ctypes.CDLL(None).syscall(create_ruleset, None, ctypes.c_size_t(0), ask_version) > 0
