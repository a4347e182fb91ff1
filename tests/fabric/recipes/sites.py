"""The recipes of docs/sites.md, as they stand on that page, with Debian's Slurm and Ansible.

Those that need IPoIB or a second port are in the guest's scenario of the same name.
"""
import glob
import os
import re
import runpy
import shlex

from bed import BUILD, acm, expect, wait_until
from bed.fabric import TOP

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
SlurmctldLogFile=/run/rig/slurmctld.log
SlurmdLogFile=/run/rig/slurmd.log
SlurmdTimeout=0
NodeName=node2 NodeAddr=127.0.0.1
PartitionName=all Nodes=node2 Default=yes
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
    output = shell(host, block("Whether to run it")).stdout
    assert "Resolve Count : 3\n" in output and "Route Query Count : 1\n" in output, output


def test_a_table_is_preloaded(fabric):
    host = fabric.host(2)
    install(host, block("Warming the cache"))
    host.start()
    wait_until(lambda: acm.node_gid(99) in host.ctl("cache").stdout, "the table")
    expect(host.resolve(acm.by_lid(99, acm.NODELAY)), host.saquery(99))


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


def test_slurm(fabric):
    fabric.host(3).start(daemon="stock")  # which does not announce its address
    host = put_on_path(fabric.start("timeout 200"))
    host.write("/etc/slurm/slurm.conf",
               SLURM_CONF + re.sub(r"Interval=\d+", "Interval=1", block("Slurm")))
    install(host, block("Health check"))
    install(host, block("Warming the cache", 1))
    # So that the warmed address is a peer's, which takes a look-up.
    host.write("/etc/hosts", "127.0.0.1 localhost node2\n10.0.0.3 node2-ib\n")

    def reason():
        return shell(host, "sinfo -h -o %E").stdout.strip()

    shell(host, "mkdir /run/slurm; slurmctld && slurmd -d /usr/local/sbin/slurmstepd")
    try:
        wait_until(lambda: "idle" in shell(host, "sinfo -h -o %T").stdout, "an idle node")
        assert "10.0.0.3" not in host.ctl("cache").stdout
        shell(host, "srun true")
        wait_until(lambda: "10.0.0.3" in host.ctl("cache").stdout, "the prolog's look-up")

        fabric.sm("stop")
        wait_until(lambda: reason().startswith("IBACM CRITICAL"), "a drained node", 90)
        fabric.sm("start")
        wait_until(lambda: reason() == "none", "a resumed node", 90)

        shell(host, "scontrol update NodeName=node2 State=DRAIN Reason=fan")
        shell(host, "SLURMD_NODENAME=node2 /etc/slurm/ibacm-health")
        expect(reason(), "fan")
        host.stop()
        shell(host, "scontrol update NodeName=node2 State=RESUME;"
                    "SLURMD_NODENAME=node2 /etc/slurm/ibacm-health")
        expect(reason(), "none")
    finally:
        shell(host, "kill -KILL $(cat /run/slurmd.pid /run/slurmctld.pid)", check=False)
