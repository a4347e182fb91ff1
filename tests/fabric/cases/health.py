"""Monitoring: `health`, `status --check` and `metrics` tell the truth, to any user."""
import contextlib
import json
import os
import pathlib
import shutil
import signal
import socket
import time

from bed import BUILD, acm, case, expect, providers, wait_until
from bed.ctl import (FAILED, NOT_PERMITTED, NOT_RUNNING, PROBLEM_FOUND, TIMED_OUT,
                     expect_documented, member_names, outcome, parse_samples, samples)
from bed.fabric import read_file, short_path

OK, WARNING, CRITICAL, UNKNOWN = range(4)
PORT = 'device="ibsim0",port="1"'
QUICK = "timeout 300", "retries 0"
REQUEST_DENIED = 0x0700


def await_health(host, state, *checks):
    """Waits for exactly these findings, and returns the message."""
    def judged():
        result = host.ctl("health", "--json", check=False)
        health = json.loads(result.stdout)
        found = {finding["check"] for finding in health["findings"]}
        return (result.returncode, found) == (state, set(checks)) and health["message"]
    return wait_until(judged, f"health {state} with {checks}", seconds=60, pause=0.2)


def expect_unhealthy(host):
    outcome(host, PROBLEM_FOUND, "status", "--check")
    expect(samples(host)["ibacm_healthy"], 0)


@contextlib.contextmanager
def connections(host, path, count, uid=0):
    with contextlib.ExitStack() as stack, short_path(host.file(path)) as address:
        held = [stack.enter_context(socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET))
                for _ in range(count)]
        os.seteuid(uid)
        try:
            for each in held:
                each.connect(address)
        finally:
            os.seteuid(0)
        yield held


def test_a_dead_sm_and_its_return_are_noticed_with_no_traffic(fabric):
    host = fabric.start(*QUICK)
    await_health(host, OK)
    [line] = host.ctl("health", "--ports", 1).stdout.splitlines()
    assert line.startswith("IBACM OK: ibsim0 port 1 is served"), line
    assert "1 of 2 expected" in outcome(host, CRITICAL, "health", "--ports", 2)["message"]
    expect(outcome(host, UNKNOWN, "--ports", "two", "health")["error"]["code"], "usage")

    fabric.sm("stop")
    assert "SA" in await_health(host, CRITICAL, "sa")
    expect_documented(member_names(outcome(host, CRITICAL, "health")))
    expect_unhealthy(host)
    expect(samples(host)[f"ibacm_sa_reachable{{{PORT}}}"], 0)
    fabric.sm("start")
    await_health(host, OK)

    # The new SA may answer before its SM has asked the port to register again.
    def shows_the_new_sm():
        found = samples(host)
        return found["ibacm_healthy"] == found.get(f"ibacm_sa_reachable{{{PORT}}}") == 1 and \
            found[f"ibacm_sm_changes_total{{{PORT}}}"] >= 1

    wait_until(shows_the_new_sm, "the metrics to show the new SM")


def test_a_silent_sa_is_noticed_and_checks_cost_it_little(fabric):
    host = fabric.start(*QUICK)
    await_health(host, OK)
    before, start = host.counts()["sa_requests"], time.monotonic()
    host.run("sh", "-ec", f"for i in $(seq 100); do '{BUILD}/ibacmctl' health; done")
    sent, seconds = host.counts()["sa_requests"] - before, time.monotonic() - start
    assert sent <= 1 + seconds / 5, f"{sent} SA queries in {seconds} s"

    host.sa(False)
    assert "does not answer" in await_health(host, CRITICAL, "sa")
    assert samples(host)[f'ibacm_sa_errors_total{{{PORT},status="timeout"}}'] >= 1
    host.sa(True)
    await_health(host, OK)


def test_an_sa_that_refuses_everything_is_critical_and_absent_hosts_are_not(fabric):
    host = fabric.start(*QUICK)
    for number in range(5):
        assert host.ask(acm.by_lid(9000 + number)).status and host.ask(acm.by_name("typo")).status
    outcome(host, OK, "health")

    host.fault("sa-status", REQUEST_DENIED, 100000)
    for lid in range(10, 15):
        assert host.ask(acm.by_lid(lid)).status
    await_health(host, CRITICAL, "answers")
    assert samples(host)[f'ibacm_sa_errors_total{{{PORT},status="request_denied"}}'] >= 1
    host.fault("sa-status", 0, 0)
    await_health(host, OK)


def test_a_provider_that_fails_every_request_is_critical(fabric):
    host = fabric.host(2)
    shutil.copyfile(f"{BUILD}/example/libstatic.so",
                    host.file(host.write("/run/providers/libstatic.so", "")))
    host.start("provider_lib_path /run/providers", "provider static default", join=False)
    await_health(host, OK)
    for lid in range(10, 15):
        assert host.ask(acm.by_lid(lid)).status
    assert "provider static fails" in await_health(host, CRITICAL, "answers")
    expect_unhealthy(host)


@case(partitions="Storage=0x2 : ALL=full ;")
def test_the_node_is_judged_apart_from_the_sm_the_provider_and_the_daemon(fabric):
    host, expected = fabric.start(*QUICK), ("--ports", 1, "--pkey", "0x8002", "--rate", 10)

    def node_checks(state, *words):
        expect(samples_of(*words)["ibacm_node_health_state"], state)
        result = outcome(host, state, "health", "--node", *words, uid=1000)
        expect_documented(member_names(result))
        return {finding["check"] for finding in result["findings"]}

    def samples_of(*words):
        return parse_samples(host.ctl("metrics", *words, check=False).stdout)

    host.ctl("stop", "ibacmp")
    node_checks(OK, *expected)
    host.ctl("start", "ibacmp")
    fabric.sm("stop")
    await_health(host, CRITICAL, "sa")
    node_checks(OK, *expected)
    host.stop()
    node_checks(OK, *expected)
    expect(node_checks(CRITICAL, "--ports", 2), {"port"})
    expect(node_checks(CRITICAL, "--pkey", 3, "--pkey", 2), {"partition"})
    expect(node_checks(CRITICAL, "--rate", 40), {"rate"})


def test_the_series_of_a_port_that_is_lost_stay_at_zero(fabric):
    host = fabric.start()
    series = [f"ibacm_port_served{{{PORT}}}", f"ibacm_port_active{{{PORT}}}",
              f'ibacm_endpoint_open{{{PORT},pkey="0xffff"}}']
    expect([samples(host)[name] for name in series], [1, 1, 1])
    host.link(False)
    wait_until(lambda: not host.ctl_json("endpoints")["endpoints"], "the endpoint to go")
    expect([samples(host)[name] for name in series], [0, 0, 0])


def test_probes_are_counted_and_a_mute_subnet_is_a_warning(fabric):
    def probes(outcome_name):
        return samples(host)[f'ibacm_probes_total{{provider="ibacmp",outcome="{outcome_name}"}}']

    host = fabric.start()
    host.ctl("explain", 10)
    wait_until(lambda: probes("answered"), "the worker's statistics")
    expect(probes("silent"), 0)

    fabric.mute()
    host.start()

    def is_warned():
        for lid in range(10, 20):
            host.resolve(acm.by_lid(lid))
        return "no port answers probes" in host.ctl("health", check=False).stdout

    wait_until(is_warned, "the warning", seconds=60, pause=0.5)
    outcome(host, 0, "status", "--check")
    wait_until(lambda: probes("silent"), "the worker's statistics")
    assert "mute" in host.ctl("cache").stdout


def test_a_failed_join_and_a_refused_reload_are_warnings(fabric):
    host = fabric.start("min_rate 300", join=False)
    assert "multicast" in await_health(host, WARNING, "join")
    expect_unhealthy(host)
    expect(samples(host)[f'ibacm_multicast_joined{{{PORT},pkey="0xffff"}}'], 0)

    host.start()
    options = "/etc/rdma/ibacm_opts.cfg"
    good = read_file(host.file(options))
    host.write(options, f"{good}retries many\n")
    os.kill(host.pid, signal.SIGHUP)
    assert "retries" in await_health(host, WARNING, "reload")
    found = samples(host)
    expect([found["ibacm_healthy"], found["ibacm_last_reload_successful"]], [1, 0])
    host.write(options, good)
    host.ctl("reload")
    await_health(host, OK)


def test_users_monitor_within_limits_and_never_crowd_out_root(fabric):
    host = fabric.start()
    await_health(host, OK)
    expect(outcome(host, 0, "status", "--check", uid=1000)["daemon"]["clients"], 0)
    outcome(host, OK, "health", uid=1000)
    expect(samples(host, uid=1000)["ibacm_up"], 1)
    for words in ("flush",), ("events",), ("clients",), ("explain", "3"), ("endpoints",):
        outcome(host, NOT_PERMITTED, *words, uid=1000)

    files = host.open_files()
    with connections(host, "/run/ibacm-status.sock", 100, uid=1000) as held:
        assert b"too many connections" in held[-1].recv(4096)
        outcome(host, OK, "health", uid=1001)
        outcome(host, OK, "health")
        wait_until(lambda: host.open_files() <= files, "the idle readers to be dropped")

    with connections(host, "/run/ibacm-admin.sock", 32):
        assert "as many administrators" in outcome(host, FAILED, "status")["error"]["message"]
        outcome(host, UNKNOWN, "health")
        outcome(host, OK, "health", uid=1000)


def test_refused_clients_leave_descriptors_for_root(fabric):
    wrapper = pathlib.Path(fabric.directory, "limited")
    wrapper.write_text(f'#!/bin/bash\nulimit -n 256\nexec "{BUILD}/ibacm" "$@"\n')
    wrapper.chmod(0o755)
    host = fabric.start(daemon=str(wrapper))
    with contextlib.ExitStack() as stack:
        for uid in range(20001, 20004):
            for _ in range(200):
                stack.enter_context(host.connect(uid=uid))
            stack.enter_context(connections(host, "/run/ibacm-status.sock", 50, uid=uid))
        wait_until(lambda: outcome(host, 0, "status")["daemon"]["clients_refused"] > 400, "refusals")
    assert "cannot accept" not in host.log(), host.log()


def test_metrics_say_that_the_daemon_is_dead(fabric):
    host = providers.start_with(fabric, ["ibacmp"])
    providers.install(host, "/run/providers/ibacmp.so", "ibacmp")
    host.start("provider_lib_path /run/providers")
    expect(len(host.ctl_json("status")["providers"]), 2)
    expect(samples(host)['ibacm_provider_up{provider="ibacmp"}'], 1)
    expect({metric["value"] for metric in outcome(host, 0, "metrics")["metrics"]
            if metric["name"] == "ibacm_up"}, {1})

    def collected(status):
        result = host.ctl("metrics", "-t", 1 if status == TIMED_OUT else 30, "--output",
                          "/run/textfiles/ibacm.prom", check=False)
        expect((result.returncode, result.stdout), (status, ""))
        expect(os.listdir(host.file("/run/textfiles")), ["ibacm.prom"])
        expect(os.stat(host.file("/run/textfiles/ibacm.prom")).st_mode & 0o777, 0o644)
        return parse_samples(read_file(host.file("/run/textfiles/ibacm.prom")))

    expect(host.ctl("metrics", "--output", "/run/textfiles/x", check=False).returncode, FAILED)
    os.mkdir(host.file("/run/textfiles"))
    expect(collected(0)["ibacm_up"], 1)
    down = {"ibacm_up": 0, "ibacm_healthy": 0, "ibacm_health_state": CRITICAL,
            "ibacm_node_health_state": OK}
    os.kill(host.pid, signal.SIGSTOP)
    expect(collected(TIMED_OUT), down)
    os.kill(host.pid, signal.SIGCONT)
    host.stop()
    expect(collected(NOT_RUNNING), down)
    expect(outcome(host, CRITICAL, "health", uid=1000)["error"]["code"], "not_running")
