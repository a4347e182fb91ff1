"""Debian's unmodified dsap, the provider for Omni-Path, in stock and in our worker.

The bridge claims to be Omni-Path, so dsap opens its port and scans. OpenSM does not speak its
version of the SA protocol, so the bridge refuses the queries, and dsap publishes tables with no path.
"""
import glob
import os
import re
import shutil

from bed import BUILD, acm, case, expect, wait_until

UNPACKED = f"{BUILD}/dsap"
DIRECTORY = "/run/vendor/lib"
DSAP = f"{DIRECTORY}/libdsap.so"
OPTIONS = f"provider_lib_path {DIRECTORY}", "provider dsap default", "log_level 2"
UNSUPPORTED_VERSION = 0x0004
# It looks for the limited management P_Key, which every Omni-Path port has.
like_omni_path = case(hosts=8, partitions="Default=0x7fff : ALL=both ;", osm_args="-W")


def install_dsap(fabric):
    host = fabric.host(2)
    [library] = glob.glob(f"{UNPACKED}/usr/lib/*/libopasadb.so.1.0.0")
    for source, path in ((f"{UNPACKED}/usr/lib/ibacm/libdsap.so.1.0.0", DSAP),
                         (library, f"{DIRECTORY}/libopasadb.so.1.0.0"),
                         (f"{UNPACKED}/etc/rdma/dsap.conf", "/etc/rdma/dsap.conf")):
        shutil.copyfile(source, host.file(host.write(path, "")))
    # The host's /etc is its own, but ldconfig also writes under /var/cache.
    host.run("unshare", "-m", "sh", "-c", f"mount -t tmpfs none /var/cache && ldconfig -X {DIRECTORY}")
    host.fault("omni-path", 1)
    host.fault("sa-status", UNSUPPORTED_VERSION, 1000)
    return host


def run_until_published(host, *lines, daemon=""):
    """What dsap has logged, published, sent and answered."""
    open(f"{host.directory}/acm.log", "w").close()
    before = host.counts()
    host.start(*OPTIONS, *lines, daemon=daemon, join=False)
    wait_until(lambda: re.search("(?s)dsap_query_dst_ports.*Published", host.log()), "a scan", 60)
    wait_until(lambda: "dsap_notification_event_thread" in host.log(), "its thread for traps")
    status = host.ask(acm.by_lid(5)).status
    wait_until(lambda: "dsap_resolve_response" in host.log(), "the answer to be logged")
    # Left out: lines that depend on the time, on a request's id, or on which thread came first.
    lines = {line.strip() for line in re.findall(r"\bdsap_\w+:.*?(?=\\x0a|\n)", host.log())
             if not re.search("Waiting on|dsap_resolve_response", line)}
    tables = {}
    for path in glob.glob(host.file("/dev/shm/*")):
        with open(path, "rb") as file:
            tables[os.path.basename(path)] = os.stat(path).st_uid, os.stat(path).st_mode, file.read()
    after = host.counts()
    # The bed counts all that a QP sends to QP 1 as probes, and so its subscriptions to traps.
    return lines, tables, status, [after[key] > before[key] for key in ("sa_requests", "probes")]


@like_omni_path
def test_with_both_grants_it_gets_as_far_as_in_stock(fabric):
    host = install_dsap(fabric)
    stock = run_until_published(host, daemon="stock")
    assert "dsap_port_up: ibsim0 1 is up" in stock[0] and stock[3] == [True, True], stock
    expect(len(stock[1]), 5, "tables under stock")
    host.stop()
    expect(os.listdir(host.file("/dev/shm")), ["INTEL_SA_DSC"], "what stock leaves")

    ours = run_until_published(host, f"grant_umad {DSAP}",
                               f"grant_shared_memory {DSAP} INTEL_SA_DSC")
    expect(ours[0] ^ stock[0], set(), "lines in only one log")
    expect(ours[1:], stock[1:], "tables, answer and traffic")
    assert "refused" not in host.log(), host.log()
    expect(host.provider("dsap")["failures"], 0, "failures")
    host.stop()
    wait_until(lambda: os.listdir(host.file("/dev/shm")) == ["INTEL_SA_DSC"], "the same to be left")


@like_omni_path
def test_without_them_the_status_gives_both_lines(fabric):
    host = install_dsap(fabric).start(*OPTIONS, join=False)

    def lines_to_add():
        status = host.ctl("status", "--check", check=False)
        lines = re.findall("`(grant_.*?)`", " ".join(status.stdout.split()))
        return status.returncode and len(lines) == 2 and lines

    expect(sorted(wait_until(lines_to_add, "two refusals")),
           [f"grant_shared_memory {DSAP} INTEL_SA_DSC", f"grant_umad {DSAP}"])
    expect(os.listdir(host.file("/dev/shm")), [])


if not os.path.isdir(f"{UNPACKED}/usr"):
    print("The dsap cases are left out, as this system has no opa-address-resolution to unpack.")
    del test_with_both_grants_it_gets_as_far_as_in_stock
    del test_without_them_the_status_gives_both_lines
