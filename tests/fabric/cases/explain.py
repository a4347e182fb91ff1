"""Finding a fault: `explain` names each cause, and `events` and `clients` say who met it."""
import json
import os
import subprocess

from bed import BUILD, acm, case, expect, wait_until
from bed.ctl import PROBLEM_FOUND, expect_documented, member_names, outcome

QUICK = "timeout 300", "retries 0"
REQUEST_DENIED = 0x0700
NO_SA_HERE = 0x000c  # what the kernel of the SM's host answers once the SM has ended


def guid(number):
    return f"0x0002c903{2 * number + 1:08x}"


def explained(host, verdict, *words):
    """The steps by name, of an explanation that must end in `verdict`."""
    result = outcome(host, 0 if verdict == "resolved" else PROBLEM_FOUND, "explain", *words)
    expect(result["verdict"], verdict, f"the verdict in {result}")
    expect_documented(member_names(result) | {verdict})
    assert verdict == "resolved" or result["next"], result
    return {**{step["step"]: step for step in result["steps"]}, "all": result}


def with_hosts(host, text=""):
    host.write("/etc/hosts", text)
    host.write("/etc/nsswitch.conf", "hosts: files\n")
    return host


@case(qos=True)
def test_each_step_of_a_look_up_is_shown(fabric):
    peer, host = fabric.host(3).start(), with_hosts(fabric.start())
    host.await_path(acm.by_name("node3"))
    before = host.counts()["path_queries"]
    steps = explained(host, "resolved", "node3")
    expect(list(steps), ["resolver", "source", "cache", "address", "sa", "path", "probe", "all"])
    assert steps["probe"]["ok"] and steps["probe"]["time_us"], steps
    assert peer.gid in steps["address"]["text"] and "peer" in steps["address"]["text"], steps
    assert steps["path"]["time_us"] and host.counts()["path_queries"] > before, "from the cache"
    expect(steps["all"]["source"], {"address": "node2", "device": "ibsim0", "port": 1,
                                    "pkey": "0xffff", "provider": "ibacmp"})
    assert "picked by the route" in explained(host, "resolved", peer.ip)["source"]["text"]

    for words, sl in ((peer.gid,), 0), (("3", "--source", "ibsim0/1", "--qos-class", 7), 3), \
            (("node3", "--source", host.ip, "--service-id", "0x1002"), 2):
        path = explained(host, "resolved", *words)["all"]["path"]
        expect((path["dlid"], path["sl"]), (3, sl), f"the path of {words}")
    expect(host.ctl("explain", "3").stdout.splitlines()[-1], "resolved: 3 is at LID 3")
    fabric.host(4).mute()
    expect(explained(host, "resolved", "4")["probe"]["ok"], False)
    explained(host, "no_source", "3", "--source", "mlx5_9")
    explained(host, "no_ipoib_address", "127.0.0.2")
    host.ctl("stop", "ibacmp")
    explained(host, "not_served", "3")


def test_names_and_addresses_that_do_not_resolve_are_told_apart(fabric):
    peer, host = fabric.host(3).start(), fabric.start(*QUICK)
    with_hosts(host, f"{peer.ip} nickname\n127.0.0.9 ethernet-only\n10.0.0.9 dead\n")
    host.await_path(acm.by_name("node3"))
    explained(host, "unknown_name", "ndoe3")
    explained(host, "no_peer_daemon", "nickname")
    explained(host, "no_ipoib_address", "ethernet-only")
    explained(host, "peer_down", "dead")
    explained(host, "no_answer", "10.0.0.10")

    peer.link(False)
    assert peer.gid in explained(host, "peer_down", "node3")["last_port"]["text"]
    explained(host, "peer_down", peer.gid)
    explained(host, "peer_down", "3")


@case(partitions=f"Storage=0x2 : {guid(2)}=full, {guid(5)}=full ;")
def test_partitions_and_the_sm_are_told_apart(fabric):
    host = fabric.start(*QUICK, addresses="node2 ibsim0 1 default\nstore2 ibsim0 1 8002\n")
    expect(explained(host, "resolved", "5", "--pkey", 2)["all"]["path"]["pkey"], "0x8002")
    steps = explained(host, "no_shared_partition", "6", "--pkey", "0x8002")
    assert "0xffff" in steps["partition"]["text"], steps
    explained(host, "no_shared_partition", acm.node_gid(6), "--source", "store2")
    explained(host, "no_shared_partition", "6", "--pkey", 3)

    host.fault("sa-status", REQUEST_DENIED, 100000)
    assert "request_denied" in explained(host, "sa_error", "6")["sa"]["text"]
    host.fault("sa-status", 0, 0)
    host.sa(False)
    explained(host, "sa_silent", "6")
    host.sa(True)
    explained(host, "resolved", "6")
    host.fault("sa-status", NO_SA_HERE, 100000)
    assert "LID 6" in explained(host, "sm_down", "6")["cache"]["text"]
    explained(with_hosts(host), "sm_down", "node7")


@case(partitions="Default=0x7fff : ALL=limited, SELF=full ;")
def test_a_limited_member_does_not_call_a_hidden_port_down(fabric):
    host = fabric.start(*QUICK, join=False)
    wait_until(lambda: host.ctl("explain", "1", check=False).returncode == 0, "a path to the SM")
    explained(host, "no_path", acm.node_gid(6))


def test_an_sa_that_nobody_asked_is_not_quoted(fabric):
    host = fabric.start(f"provider {BUILD}/example/libstatic.so default", join=False)
    wait_until(lambda: host.ctl("health", check=False).returncode == 0, "health")
    assert host.saquery(40), "the peer is up"
    steps = explained(host, "failed", "40")
    expect(list(steps), ["source", "path", "all"])
    assert "did not ask the SA" in steps["all"]["message"], steps


def test_a_hosts_file_that_a_peer_contradicts_is_named(fabric):
    peer, host = fabric.host(3).start(), fabric.host(2)
    hosts = host.write("/run/hosts", f"{peer.ip} {acm.node_gid(9)}\n")
    host.start("addr_preload acm_hosts", f"addr_data_file {hosts}")
    result = outcome(host, 0, "explain", peer.ip)
    expect((result["verdict"], result["gid"]), ("sources_disagree", acm.node_gid(9)))
    assert f"{peer.gid} by a peer's ibacm" in result["message"], result


def test_events_and_clients_say_who_asked_and_what_changed(fabric):
    host = fabric.start(*QUICK)
    host.ctl("log-level", 2)
    with host.connect(uid=20001) as client:
        expect([client.ask(acm.by_lid(10)).status for _ in range(3)], [acm.OK] * 3)
        assert client.ask(acm.by_name("ty\x1bpo")).status
        clients = outcome(host, 0, "clients")
        expect(clients["clients"][0], {"uid": 20001, "user": "20001", "connections": 1,
                                       "connections_refused": 0, "requests_in_flight": 0,
                                       "requests": 4, "failures": 1})
        expect(host.ctl("clients").stdout.splitlines()[1].split(), "20001 1 0 0 4 1".split())
    expect(host.log().count("user 20001 looked up"), 4)

    events = outcome(host, 0, "events")
    expect_documented(member_names([events, clients]))
    [failure] = [event for event in events["events"] if event["kind"] == "lookup_failed"]
    expect((failure["uid"], failure["text"]), (20001, "ty\\x1bpo: no host answers to that address"))

    with subprocess.Popen(["nsenter", f"--target={host.pid}", "--mount", f"{BUILD}/ibacmctl",
                           "events", "-f", "--json"], stdout=subprocess.PIPE) as follower:
        try:
            os.set_blocking(follower.stdout.fileno(), False)
            seen = bytearray()

            def kinds():
                seen.extend(follower.stdout.read() or b"")
                return [json.loads(line)["kind"] for line in seen.split(b"\n")[:-1]]

            wait_until(lambda: "lookup_failed" in kinds(), "the history")
            host.ctl("restart", "ibacmp")
            host.ctl("reload")
            host.change_lid(300)
            wait_until(lambda: {"provider", "reload", "port"} <= set(kinds()), "new events")
            expect(kinds().count("lookup_failed"), 1)
        finally:
            follower.kill()

    with host.connect() as client:
        for _ in range(600):
            client.ask(acm.by_name("node3", source="nobody"))
    kept = [event["kind"] for event in host.ctl_json("events")["events"]]
    expect((kept.count("lookup_failed"), "reload" in kept), (256, True))
