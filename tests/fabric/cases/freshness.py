"""The promise of docs/freshness.md. Each sleep is a time that it states, and then the first
answer counts. The unit tests follow the longer times, on a simulated clock."""
import contextlib
import time

from bed import acm, case, expect, wait_until
from bed.fabric import read_file
from bed.jobs import (PACKETS_WITH_NO_DAEMON, PORT_WORD_SECONDS, SA_WORD_SECONDS, TCP_SERVICE, job,
                      metered, request_for)
from bed.load import BusyClients

BLUE = 0x8010
ALL_BLUE = "Blue=0x10 : ALL=full ;"
SERVICE = TCP_SERVICE + 7174


def everyone(fabric):
    return range(3, fabric.size + 1)


def lids(host, peers, **fields):
    with host.connect() as client:
        paths = [client.ask(request_for(peer, **fields)).path for peer in peers]
    return [path and path.dlid for path in paths]


def give_sl_3(fabric, number):
    """Changes the QoS policy for one destination, which no host is told of."""
    path = f"{fabric.directory}/qos-policy.conf"
    rule = "qos-match-rule\ndestination: one\nqos-level-name: three\nend-qos-match-rule\n"
    policy = read_file(path).replace("qos-match-rules\n", f"qos-match-rules\n{rule}", 1)
    with open(path, "w") as file:
        file.write(f"port-groups\nport-group\nname: one\nport-guid: {acm.node_guid(number)}\n"
                   f"end-port-group\nend-port-groups\n{policy}")
    fabric.sm("sweep")
    expect(fabric.host(3).saquery(number).sl, 3, "the SA's SL")


@contextlib.contextmanager
def kept_busy(host, peers, **fields):
    """Clients use up the host's budget of checks, and keep every stamp as new as it can be."""
    def exchange(client, chance):
        client.ask(request_for(chance.choice(peers), **fields))

    with BusyClients(host, 2, exchange) as clients:
        clients.await_progress()
        yield


def ports_are_followed(fabric):
    host = fabric.start(addresses="node2 ibsim0 1 default\nblue2 ibsim0 1 0x8010\n")
    dead, left, moved, heir, new_lid = [5, 6, 7], 8, 9, 10, fabric.size + 100
    job(host, everyone(fabric))
    job(host, everyone(fabric), pkey=BLUE)
    with kept_busy(host, range(3, 17)), kept_busy(host, range(3, 17), pkey=BLUE):
        fabric.set_links(dead, False)
        fabric.set_partition(BLUE, {2, *everyone(fabric)} - {left})
        time.sleep(PORT_WORD_SECONDS)
        expect(lids(host, [left, *dead, moved], pkey=BLUE), [None] * 4 + [moved])
        expect(lids(host, everyone(fabric)), [n if n not in dead else None for n in everyone(fabric)])

        # The old LID still answers, but for another port.
        fabric.change_lids({moved: new_lid, heir: moved}, announced=False)
        time.sleep(PORT_WORD_SECONDS)
        expect(lids(host, [moved, heir]), [new_lid, moved])
        expect(host.resolve(acm.by_lid(moved)).dgid, acm.node_gid(heir))
        expect(host.ask(acm.by_lid(heir)).path, None)
    return host


@case(hosts=16, partitions=ALL_BLUE)
def test_ports_are_followed_within_a_second_on_a_small_subnet(fabric):
    assert ports_are_followed(fabric).counts()["probes_answered"]


@case(hosts=1000, partitions=ALL_BLUE)
def test_ports_are_followed_within_a_second_on_a_large_subnet(fabric):
    assert ports_are_followed(fabric).counts()["probes_answered"]


@case(hosts=300, partitions=ALL_BLUE)
def test_ports_are_followed_within_a_second_on_a_mute_subnet(fabric):
    fabric.mute()
    expect(ports_are_followed(fabric).counts()["probes_answered"], 0)


@case(hosts=300)
def test_a_mute_subnet_costs_little_more_than_no_daemon_and_may_find_its_voice(fabric):
    def is_served_by_probes():
        time.sleep(PORT_WORD_SECONDS)
        return job(host, peers)["probes_answered"] > 0.9 * len(peers)

    fabric.mute()
    host, peers = fabric.start(), everyone(fabric)
    job(host, peers)
    for _ in range(2):
        time.sleep(PORT_WORD_SECONDS)
        cost = job(host, peers)
        assert 0 < cost["sa_packets"] <= 1.2 * PACKETS_WITH_NO_DAEMON * len(peers), cost
    fabric.mute(False)
    wait_until(is_served_by_probes, "probes to be believed again")


@case(hosts=16)
def test_a_busy_port_gets_one_probe_a_second_from_all_of_a_hosts_ranks(fabric):
    host = fabric.start()
    with metered(host) as cost, kept_busy(host, [9]), kept_busy(host, [9], service=SERVICE):
        wait_until(lambda: fabric.probes_at()[9] >= 2, "two probes")
    assert fabric.probes_at()[9] <= 2 * cost["seconds"], cost
    expect(sum(fabric.probes_at().values()), fabric.probes_at()[9], "probes at any port")


@case(hosts=300, qos=True)
def test_a_quiet_host_gets_the_sl_of_5_s_ago(fabric):
    host = fabric.start()
    job(host, everyone(fabric), service=SERVICE)
    time.sleep(SA_WORD_SECONDS)
    job(host, everyone(fabric), service=SERVICE)  # uses up the budget, and leaves most unchecked
    give_sl_3(fabric, 250)
    time.sleep(SA_WORD_SECONDS)
    expect(host.resolve(request_for(250, service=SERVICE)).sl, 3)


@case(hosts=300, qos=True)
def test_a_busy_host_gets_no_sl_older_than_sa_recheck(fabric):
    host, others = fabric.start("sa_recheck 2"), range(3, 200)
    job(host, everyone(fabric), service=SERVICE)
    with kept_busy(host, others, service=SERVICE):
        give_sl_3(fabric, 250)
        time.sleep(2)
        expect(host.resolve(request_for(250, service=SERVICE)).sl, 3)


@case(hosts=16)
def test_qos_that_comes_with_an_unannounced_sm_is_noticed(fabric):
    """As with OpenSM's no_clients_rereg."""
    flushed, quiet = fabric.host(2).start(), fabric.host(3).start()

    def sls(host):
        return [host.resolve(request_for(10, service=service)).sl for service in (0x1001, 0x1002)]

    expect((sls(flushed), sls(quiet)), ([0, 0], [0, 0]))
    fabric.sm("restart", announced=False, OSM_ARGS="-Q")
    flushed.ctl("flush")
    expect(sls(flushed), [1, 2], "after a flush")
    time.sleep(SA_WORD_SECONDS)
    expect(sls(quiet), [1, 2], "after a check")


@case(hosts=300)
def test_live_peers_are_served_while_no_sm_runs(fabric):
    host, mute, dead = fabric.start(), 20, 21
    live = [number for number in everyone(fabric) if number != dead]
    fabric.host(mute).mute()
    for pause in PORT_WORD_SECONDS, 0:
        job(host, everyone(fabric))
        time.sleep(pause)
    fabric.sm("stop")
    stopped = time.monotonic()
    fabric.set_links([dead], False)
    time.sleep(PORT_WORD_SECONDS)
    job(host, live)
    expect(lids(host, [dead]), [None])
    time.sleep(max(0, stopped + SA_WORD_SECONDS - time.monotonic()))
    job(host, live)
    expect(lids(host, [dead]), [None])


@case(hosts=16)
def test_an_idle_daemon_sends_nothing(fabric):
    hosts = fabric.host(3).start(), fabric.start()
    fabric.host(9).mute()
    for pause in PORT_WORD_SECONDS, 0:
        job(hosts[1], everyone(fabric))
        hosts[1].resolve(acm.by_name("node3"))
        time.sleep(pause)
    time.sleep(PORT_WORD_SECONDS)  # for the checks that those requests set off
    before = [host.counts() for host in hosts]
    time.sleep(SA_WORD_SECONDS + 1)
    expect([host.counts() for host in hosts], before)


@case(hosts=16)
def test_a_new_request_does_not_fail_with_a_query_that_was_lost(fabric):
    host = fabric.start("retries 0")
    host.await_path(acm.by_lid(5))

    def lose_a_query(client, lid):
        asked = host.counts()["path_queries"]
        host.sa(False)
        client.send(acm.by_lid(lid))
        wait_until(lambda: host.counts()["path_queries"] > asked, "the query to be lost")
        host.sa(True)

    with host.connect() as client:
        lose_a_query(client, 6)
        expect(host.ctl_json("explain", "6", check=False)["verdict"], "resolved")
        client.receive()
        host.await_path(acm.by_lid(7))
        lose_a_query(client, 8)
        expect(host.resolve(acm.by_lid(8)).dlid, 8)
