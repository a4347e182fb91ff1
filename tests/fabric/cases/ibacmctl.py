"""Every command of ibacmctl, against the real daemon."""
import os
import re
import shutil
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor

from bed import BUILD, STOCK, acm, case, expect, providers, wait_until
from bed.ctl import (FAILED, MANUAL, NOT_FOUND, NOT_PERMITTED, NOT_RUNNING, PROBLEM_FOUND,
                     TIMED_OUT, USAGE, expect_documented, member_names, outcome, samples)
from bed.fabric import descendants, read_file
from bed.processes import status_of

OPTIONS = "/etc/rdma/ibacm_opts.cfg"
# The SA's reply has its path record at byte 56, and the record its DLID at byte 40.
DLID_IN_REPLY = 56 + 40


def cached(host, *destination):
    return [(entry["destination"], entry["source"])
            for entry in host.ctl_json("cache", *destination)["entries"]]


def test_says_why_it_cannot_work(fabric):
    host = fabric.host(2)
    expect(outcome(host, NOT_RUNNING, "status")["error"]["code"], "not_running")
    for words in (), ("stats",), ("restart",), ("reload", "now"), ("log-level", "3"), ("-x",), \
            ("--rate", "0", "verify"), ("cache", "x" * 65):
        expect(outcome(host, USAGE, *words)["error"]["code"], "usage")
    assert "verify" in host.ctl("--help").stdout

    host.start()
    expect(host.ctl("--version").stdout, f"ibacmctl {host.ctl_json('status')['daemon']['version']}\n")
    refused = host.ctl("restart", "ibacmp", uid=1000, check=False)
    expect((refused.returncode, refused.stdout), (NOT_PERMITTED, ""))
    assert "only root" in refused.stderr, refused.stderr
    os.chmod(host.file("/run/ibacm-admin.sock"), 0o666)
    outcome(host, NOT_PERMITTED, "restart", "ibacmp", uid=1000)
    expect(host.provider()["restarts"], 0)
    assert "has ibacmp" in outcome(host, NOT_FOUND, "restart", "other")["error"]["message"]
    full = host.run("sh", "-c", f"'{BUILD}/ibacmctl' status >/dev/full", check=False)
    expect(full.returncode, FAILED)

    os.kill(host.pid, signal.SIGSTOP)
    outcome(host, TIMED_OUT, "status", "--timeout", "1")
    os.kill(host.pid, signal.SIGKILL)
    wait_until(lambda: host.ctl("status", check=False).returncode == NOT_RUNNING, "a stale socket")


def test_gives_up_root_once_it_has_connected(fabric):
    def privileges(pid):
        status = status_of(pid)
        return set(status["Uid"] + status["Gid"] + status["Groups"]), int(status["CapPrm"][0], 16)

    host = fabric.start()
    os.kill(host.pid, signal.SIGSTOP)  # so that the tool waits for its answer
    for words in ("events", "-f"), ("metrics", "--output", "/run/ibacm.prom"):
        with subprocess.Popen(["nsenter", f"--target={host.pid}", "--mount", f"{BUILD}/ibacmctl", *words],
                              start_new_session=True) as tool:
            try:
                def unprivileged():
                    return next((pid for pid in (tool.pid, *descendants(tool.pid))
                                 if read_file(f"/proc/{pid}/comm") == "ibacmctl\n" and
                                 privileges(pid) == ({"65534"}, 0)), None)

                wait_until(unprivileged, f"{words} to give up root")
            finally:
                os.killpg(tool.pid, signal.SIGKILL)
    os.kill(host.pid, signal.SIGCONT)


def test_status_says_what_the_daemon_is_worth(fabric):
    def daemon():
        return host.ctl_json("status")["daemon"]

    host = fabric.start("timeout 300", "retries 0")
    for _ in range(50):
        host.resolve(acm.by_lid(10))
    expect([daemon()[name] for name in ("served", "served_without_sa", "kernel")],
           [50, 0, "other_namespace"])
    wait_until(lambda: daemon()["sa_packets"] == host.counts()["sa_requests"], "the packets")
    host.sa(False)
    wait_until(lambda: host.ctl("health", check=False).returncode == 2, "a silent SA", seconds=60)
    host.resolve(acm.by_lid(10))
    text = host.ctl("status").stdout
    assert re.search(r"51 look-ups for \d+ packets at the SA; 1 while the SA was away", text), text
    assert "not in the first network namespace" in text, text


def test_status_endpoints_and_metrics(fabric):
    host = fabric.start(addresses="Node2 ibsim0 1 default\nlost ibsim0 2 default\n")
    for _ in range(3):
        host.resolve(acm.by_lid(10))
    expect(host.ask(acm.by_lid(9000)).status, acm.ENODATA)

    status = outcome(host, 0, "status", "--check")
    [provider], [port], [problem] = status["providers"], status["ports"], status["problems"]
    expect((status["daemon"]["pid"], [provider["pid"]]), (host.pid, host.workers()))
    expect({name: count for name, count in status["daemon"]["results"].items() if count},
           {"success": 3, "no_data": 1})
    expect(list(status["daemon"]["counters"].values()), list(host.counters()))
    assert {"own_user", "no_capabilities", "seccomp"} <= set(provider["sandbox"]), provider
    for name in "monitor", "broker":
        process = status["daemon"][name]
        kernel = dict(re.findall(r"(\w+):\s*(\w+)", read_file(f"/proc/{process['pid']}/status")))
        expect((process["uid"], len(process["capabilities"]), "seccomp" in process["sandbox"]),
               (int(kernel["Uid"]), int(kernel["CapPrm"], 16).bit_count(), kernel["Seccomp"] == "2"),
               name)
    expect([port[key] for key in ("device", "state", "gid", "lid", "sm_lid", "provider", "served")],
           ["ibsim0", "active", host.gid, 2, 1, "ibacmp", True])
    assert "lost" in problem and problem in host.ctl("status").stdout, problem

    endpoints = host.ctl_json("endpoints")
    [endpoint] = endpoints["endpoints"]
    expect((endpoint["pkey"], endpoint["open"], endpoint["addresses"]),
           ("0xffff", True, [{"address": "Node2", "type": "name", "interface": None}]))
    expect(host.ctl("endpoints").stdout.splitlines()[1].split()[:6],
           ["ibsim0", "1", "0xffff", "ibacmp", "open", "4"])
    expect_documented(member_names([status, endpoints]))

    wait_until(lambda: samples(host)['ibacm_sa_query_duration_seconds_count{provider="ibacmp"}'] >= 2,
               "the worker's statistics")
    host.kill_worker()
    found = samples(host)
    expect([found[name] for name in ('ibacm_requests_total{result="success"}',
                                     'ibacm_cache_hits_total{cache="route"}',
                                     'ibacm_provider_failures_total{provider="ibacmp"}')], [3, 2, 1])
    text = host.ctl("metrics").stdout
    expect_documented(re.findall(r"# TYPE (\w+)", text))
    subprocess.run([f"{BUILD}/promtool", "check", "metrics"], input=text, text=True, check=True)


def test_cache_and_flush(fabric):
    hostile = "\x1b]0;owned\x07\"\\"
    peer = fabric.host(3).start()
    host = fabric.start("sa_tables no")
    host.resolve(acm.by_name("node3"))
    with host.connect() as client:
        for lid in range(10, 110):
            expect(client.ask(acm.by_lid(lid)).status, acm.OK)

    everything = host.ctl_json("cache")
    expect([entry["path"]["dlid"] for entry in everything["entries"] if entry["type"] == "gid"],
           [3, *range(10, 110)])
    expect_documented(member_names(everything))
    expect(cached(host, "NODE3"), [("node3", "peer"), (peer.gid, "sa")])
    expect(cached(host, "50"), [(acm.node_gid(50), "sa")])
    assert ("node3", "peer") in cached(host, peer.gid)
    expect(host.ctl("cache", "50").stdout.splitlines()[1].split()[:6],
           [acm.node_gid(50), "50", "0", "2048", "10", "sa"])
    assert re.search(r"Gb/s +SOURCE +SA_AGE +PORT_AGE", host.ctl("cache", "50").stdout)
    host.ctl("explain", "50")
    [entry] = host.ctl_json("cache", "50")["entries"]
    assert entry["port_age_ms"] <= entry["age_ms"] and not entry["port_is_mute"], entry
    message = outcome(host, NOT_FOUND, "cache", hostile)["error"]["message"]
    assert "\\x1b]0;owned\\x07\"\\" in message, message

    # A flush must reach the broker's leases too, or the old answer would still be served.
    for destination, request in ("50", acm.by_lid(50, acm.NODELAY)), \
            (acm.node_gid(51), acm.by_lid(51, acm.NODELAY)), \
            ("node3", acm.by_name("node3", acm.NODELAY)):
        host.resolve(request)
        assert host.ctl_json("flush", destination)["flushed"] >= 1
        outcome(host, NOT_FOUND, "cache", destination)
        expect(host.ask(request).status, acm.ENODATA, f"{destination} after its flush")
    host.resolve(acm.by_lid(52, acm.NODELAY))
    assert host.ctl_json("flush", "all")["flushed"] >= 98
    expect(host.ask(acm.by_lid(52, acm.NODELAY)).status, acm.ENODATA)


def test_cache_and_events_put_names_beside_gids(fabric):
    peer, host = fabric.host(3).start(), fabric.start()
    host.write("/etc/hosts", f"{peer.ip} oss1-ib\n")
    host.write("/etc/nsswitch.conf", "hosts: files\n")
    host.await_path(acm.by_ip(peer.ip, source=host.ip))
    cache = host.ctl_json("cache", "--names", peer.gid)
    expect({(entry["ip"], entry["host"]) for entry in cache["entries"]}, {(peer.ip, "oss1-ib")})
    assert re.search(rf"(?m)^{peer.gid} .* {peer.ip} +oss1-ib$", host.ctl("cache", "--names").stdout)

    assert host.ask(acm.by_gid(peer.gid, pkey=0x8123)).status
    events = host.ctl_json("events", "--names")
    expect(events["events"][-1]["ports"], [{"gid": peer.gid, "ip": peer.ip, "host": "oss1-ib"}])
    assert f"[{peer.gid} is {peer.ip} oss1-ib]" in host.ctl("events", "--names").stdout
    expect_documented(member_names([cache, events]))


def test_selftest_reports_each_check(fabric):
    host = fabric.start()
    fabric.host(4).mute()
    result = outcome(host, PROBLEM_FOUND, "selftest", "3", "4", "9000")
    expect_documented(member_names(result))
    # The kernel is not part of this bed.
    expect([(check["subject"], check["check"], check["result"]) for check in result["checks"]
            if check["check"] != "kernel"],
           [*(("ibsim0/1", name, "ok") for name in ("query", "probe", "table")),
            ("3", "probe", "ok"), ("4", "probe", "failed"), ("9000", "query", "failed"),
            ("ibsim0/1", "qkey", "ok"), ("ibsim0/1", "sandbox", "ok")])


@case(hosts=300, osm_args="-Q -R dfsssp")
def test_an_sa_that_picks_sls_at_random_contradicts_no_path(fabric):
    host = fabric.start()
    assert len({host.saquery(lid).sl for lid in [299] * 20}) > 1, "the SA keeps to one SL"
    host.run(f"{BUILD}/ib_acme", "-f", "l", "-d", "[280-299]", "-v")
    expect(outcome(host, 0, "verify", "--rate", 10000)["differences"], [])


def test_verify_drops_what_the_sa_disowns(fabric):
    host = fabric.start("timeout 300", "retries 0")
    for request in acm.by_name("node2"), acm.by_lid(10), acm.by_lid(11):
        host.await_path(request)
    expect(outcome(host, 0, "verify")["differences"], [])

    by_gid = acm.by_gid(acm.node_gid(12))
    host.fault("sa-patch", DLID_IN_REPLY, "0777", 1)
    expect(host.resolve(by_gid).dlid, 0x777)
    fabric.host(11).link(False)
    result = outcome(host, PROBLEM_FOUND, "verify")
    expect([(found["gid"], found["difference"]) for found in result["differences"]],
           [(acm.node_gid(11), "the SA knows no such path"),
            (acm.node_gid(12), "dlid is 1911, the SA says 12")])
    expect_documented(member_names(result))
    expect(host.resolve(by_gid).dlid, 12)
    expect(host.ask(acm.by_lid(11)).status, acm.ENODATA)

    on_terminal = host.run("python3", "-c", "import pty, sys; pty.spawn(sys.argv[1:])",
                           f"{BUILD}/ibacmctl", "verify").stdout
    assert "Asking the SA: path 1 of" in on_terminal, on_terminal

    host.sa(False)
    result = outcome(host, FAILED, "verify")
    expect((result["differences"], result["unchecked"]), ([], result["paths"]))
    expect(cached(host, "10"), [(acm.node_gid(10), "sa")])


def test_verify_accepts_paths_from_peers(fabric):
    fabric.host(3).start("route_prot acm", "min_mtu 1024")
    host = fabric.start("route_prot acm", "min_mtu 1024")
    host.await_path(acm.by_name("node3"))
    result = outcome(host, 0, "verify")
    assert result["matched"] == result["paths"] >= 1, result


def test_restart_stop_and_start(fabric):
    host = fabric.host(2)
    installed = host.file("/run/rig/providers/libibacmp.so")

    def install(file):
        os.makedirs(os.path.dirname(installed), exist_ok=True)
        shutil.copy(file, f"{installed}.new")
        os.rename(f"{installed}.new", installed)

    install(f"{BUILD}/prov/libibacmp.so")
    host.start("provider_lib_path /run/rig/providers")
    with host.connect() as client:
        [first] = host.workers()
        restarted = host.ctl_json("restart", "ibacmp")["provider"]
        expect((restarted["state"], [restarted["pid"]], restarted["restarts"], restarted["failures"]),
               ("running", host.workers(), 1, 0))
        assert restarted["pid"] != first
        expect(client.ask(acm.by_lid(10)).status, acm.OK)

        expect(host.ctl("stop", "ibacmp").stdout, "ibacmp is stopped.\n")
        expect((host.workers(), client.ask(acm.by_lid(10)).status), ([], acm.ENOTCONN))
        expect(outcome(host, PROBLEM_FOUND, "status", "--check")["ports"][0]["served"], False)
        expect(host.ctl_json("start", "ibacmp")["provider"]["state"], "running")
        expect(client.ask(acm.by_lid(10)).status, acm.OK)

        install(MANUAL)
        broken = outcome(host, FAILED, "restart", "ibacmp")
        assert "ELF" in broken["error"]["message"], broken

        # Stock's provider has the same name, and is told apart by having no cache to show.
        install(f"{STOCK}/libdir/ibacm/libibacmp.so")
        host.ctl("restart", "ibacmp")
        wait_until(lambda: client.ask(acm.by_lid(10)).path, "an answer from the new file")
        assert "keeps its cache to itself" in outcome(host, FAILED, "cache")["error"]["message"]


def test_a_restart_ends_when_its_provider_is_removed(fabric):
    host = fabric.start()
    providers.install(host, "/run/new/libibacmp.so", "ibacmp")
    host.write(OPTIONS, read_file(host.file(OPTIONS)) + "provider_lib_path /run/new\n")
    os.kill(host.workers()[0], signal.SIGSTOP)  # so that it takes its time to close down
    with ThreadPoolExecutor() as pool:
        restart = pool.submit(host.ctl, "-t", 20, "restart", "ibacmp", check=False)
        wait_until(lambda: "restarted by the administrator" in host.log(), "the restart", pause=0.002)
        os.kill(host.pid, signal.SIGHUP)
        result = restart.result()
    assert not result.returncode or "removed meanwhile" in result.stderr, result.stderr


def test_a_stray_cache_page_does_not_end_a_stop(fabric):
    host = providers.start_puppet(fabric)
    worker = host.provider("puppet")["pid"]
    providers.obey(host, "stray-pages")
    host.ctl("stop", "puppet")
    assert worker not in host.workers(), "stop returned before the worker had ended"


def test_reload_and_log_level(fabric):
    host = fabric.start()
    with open(host.file(OPTIONS)) as file:
        options = file.read()
    line = options.count("\n") + 2

    def log_level():
        return host.ctl_json("status")["daemon"]["log_level"]

    with host.connect() as client:
        expect((host.ctl_json("log-level", 2), log_level()), ({"log_level": 2}, 2))
        host.ctl("log-level", 0)

        host.write(OPTIONS, f"{options}log_level 1\nretries many\n")
        refused = outcome(host, FAILED, "reload")
        expect((refused["reloaded"], log_level()), (False, 0))
        assert refused["notes"][0].startswith(f"{OPTIONS}:{line}: "), refused

        host.write(OPTIONS, f"{options}log_level 1\nserver_port 7000\n")
        host.write("/etc/rdma/ibacm_addr.cfg", "renamed ibsim0 1 default\n")
        os.rename(f"{host.directory}/acm.log", f"{host.directory}/acm.log.1")
        lines = host.ctl("reload").stdout.splitlines()
        assert len(lines) == 2 and "server_port" in lines[0] and "restart" in lines[0], lines
        expect(log_level(), 1)
        assert "reloaded" in host.log()
        wait_until(lambda: client.ask(acm.by_name("renamed", source="renamed")).path, "the new name")
        expect(client.ask(acm.by_name("renamed")).status, acm.ESRCADDR)
