"""The recipes of docs/sites.md, as they stand on that page, with Debian's Slurm and Ansible.

Those that need IPoIB or a second port are in the guest's scenario of the same name.
"""
import glob
import os
import re
import runpy
import shlex

from bed import BUILD, acm, expect, wait_until
from bed.fabric import TOP, read_file

block = runpy.run_path(f"{TOP}/tests/docs/sites.py")["block"]
SLURM = f"{BUILD}/slurm"
SLURM_CONF = f"""ClusterName=test
SlurmctldHost=node2(127.0.0.1)
SlurmUser=root
AuthType=auth/none
CredType=cred/none
ProctrackType=proctrack/pgid
PluginDir={SLURM}/plugins
StateSaveLocation=/run/slurm
SlurmdSpoolDir=/run/slurm
SlurmdPidFile=/run/slurmd.pid
SlurmctldLogFile=/run/rig/slurmctld.log
SlurmdLogFile=/run/rig/slurmd.log
SlurmdTimeout=0
NodeName=node[2-5] NodeAddr=127.0.0.1,127.0.0.1,127.0.0.1,127.0.0.1 Port=[7002-7005]
PartitionName=all Nodes=node[2-5] Default=yes
"""


def install(host, text):
    """Writes a block to the file that its first comment names."""
    path = host.write(re.search(r"(?m)^# (/\S+)$", text)[1], text)
    os.chmod(host.file(path), 0o755)


def put_on_path(host):
    """The mount is in the host's own namespace. Slurm gives its scripts no environment."""
    host.run("mount", "-t", "tmpfs", "-o", "mode=755", "rig", "/usr/local/sbin")
    libraries = ":".join([f"{SLURM}/plugins", *glob.glob(f"{SLURM}/usr/lib/*-linux-*")])
    for name in "ibacm", "ibacmctl", "ib_acme":
        os.symlink(f"{BUILD}/{name}", host.file(f"/usr/local/sbin/{name}"))
    for program in glob.glob(f"{SLURM}/usr/*bin/*"):
        wrapper = host.file(f"/usr/local/sbin/{os.path.basename(program).removesuffix('-wlm')}")
        with open(wrapper, "w") as file:
            file.write(f'#!/bin/sh\nLD_LIBRARY_PATH="{libraries}" exec "{program}" "$@"\n')
        os.chmod(wrapper, 0o755)
    return host


def shell(host, text, **arguments):
    return host.run("sh", "-c", f"PATH=/usr/local/sbin:$PATH; cd /run; {text}", **arguments)


def test_the_counters_show_the_gain(fabric):
    host = put_on_path(fabric.start())
    for _ in range(3):
        host.resolve(acm.by_lid(9))
    wait_until(lambda: re.search(r"3 look-ups for [1-9]\d* packets",
                                 shell(host, block("What it gains you")).stdout), "the counts")


def test_ansible(fabric):
    host = put_on_path(fabric.start())
    host.write("/run/ibacm.yml", block("Ansible"))

    def play(*flags):
        return shell(host, "HOME=/run LC_ALL=C.UTF-8 ANSIBLE_REMOTE_TMP=/run/.ansible "
                     f"ansible-playbook -i node2, -c local {shlex.join(flags)} ibacm.yml",
                     check=False).stdout

    def setting():
        [found] = (o for o in host.ctl_json("config")["options"] if o["name"] == "addr_timeout")
        return found["value"], found["file"]

    output = play()
    assert "changed=3 " in output and "failed=0" in output, output
    expect(setting(), ("720", "/etc/rdma/ibacm_opts.cfg.d/10-site.cfg"))
    output = play("-e", '{"ibacm_options": "address_lifetime 60"}')
    assert "unknown option" in output and "changed=0 " in output, output


def test_slurm_drains_a_node_only_for_its_own_fault(fabric):
    numbers = range(2, 6)
    fabric.set_partition(0x8002, numbers)
    hosts = [put_on_path(fabric.host(number).start("timeout 200")) for number in numbers]
    controller = hosts[0]
    network = f"/proc/{read_file(f'{controller.directory}.ns.pid').split()[0]}/ns/net"

    def on(host, text):
        """Every node has the controller's loopback, and otherwise its own namespaces."""
        return shell(host, f"nsenter --net={network} {text}").stdout

    def drained():
        lines = shell(controller, "sinfo -h -N -o '%N %E'").stdout.splitlines()
        expect(len(lines), len(hosts))
        return {name: reason for name, reason in (line.split(" ", 1) for line in lines)
                if reason != "none"}

    def drained_after_a_check():
        for host in hosts:
            on(host, f"env SLURMD_NODENAME=node{host.number} /etc/slurm/ibacm-health")
        return drained()

    for host in hosts:
        host.write("/etc/slurm/slurm.conf",
                   SLURM_CONF + re.sub(r"Interval=\d+", "Interval=1", block("Slurm")))
        install(host, block("Health check"))
        host.write("/etc/hosts", "127.0.0.1 localhost node2 node3 node4 node5\n")
        host.run("mkdir", "/run/slurm")
    try:
        on(controller, "slurmctld")
        for host in hosts:
            on(host, f"slurmd -N node{host.number} -d /usr/local/sbin/slurmstepd")
        wait_until(lambda: shell(controller, "sinfo -h -o '%T %D'").stdout == "idle 4\n", "idle nodes")

        hosts[1].ctl("stop", "ibacmp")
        hosts[2].stop()
        fabric.sm("stop")
        wait_until(lambda: "SA" in controller.ctl("health", check=False).stdout.partition("CRITICAL")[2],
                   "the outage to show", 90)
        expect(drained_after_a_check(), {})
        fabric.sm("start")

        fabric.set_partition(0x8002, (2, 3, 5))
        wait_until(lambda: "0x8002" in drained().get("node4", ""), "a drained node", 90)
        expect(list(drained_after_a_check()), ["node4"])
        fabric.set_partition(0x8002, numbers)
        wait_until(lambda: not drained(), "its return, with the daemon still off", 90)

        shell(controller, "scontrol update NodeName=node2 State=DRAIN Reason=fan")
        expect(drained_after_a_check(), {"node2": "fan"})
    finally:
        for host in hosts:
            shell(host, "kill -KILL $(cat /run/slurmd.pid /run/slurmctld.pid)", check=False)
