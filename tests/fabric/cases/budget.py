"""What the fabric pays. The unit tests follow it over hours, on a simulated clock."""
import collections
import contextlib
import random
import time

from bed import BUILD, acm, case, expect, wait_until
from bed.jobs import (PACKETS_WITH_NO_DAEMON, PORT_WORD_SECONDS, SA_WORD_SECONDS, TCP_SERVICE,
                      ask_together, job, metered, request_for)

EVERYONE = range(3, 1001)
FIRST_JOB, REPEATED_JOB, JOB_AFTER_A_CHANGE = 130, 8, 20  # path requests
OF_NO_DAEMON_IN_A_TRICKLE, OF_NO_DAEMON_AT_WORST = 1.2, 2.5  # packets


def expect_requests(cost, most, what):
    assert cost["path_queries"] <= most, f"{what}: more than {most} requests: {cost}"


def expect_packets(cost, look_ups, share):
    most = share * PACKETS_WITH_NO_DAEMON * look_ups
    assert cost["sa_packets"] <= most, f"more than {most} packets for {look_ups} look-ups: {cost}"


def expect_only_checks(cost):
    """A host earns one more check with each second that a slow machine takes."""
    expect_requests(cost, REPEATED_JOB + int(cost["seconds"]), "the job again")
    expect(cost["tables"], 0, "tables")


@contextlib.contextmanager
def rejoining(host):
    joins = host.counts()["joins"]
    yield
    wait_until(lambda: host.counts()["joins"] > joins, "the daemon to join again")


@case(hosts=1000)
def test_a_day_of_all_to_all_jobs(fabric):
    host = fabric.start()
    expect_requests(job(host, EVERYONE, ranks=8), FIRST_JOB, "the first job")
    time.sleep(SA_WORD_SECONDS)
    expect_only_checks(job(host, EVERYONE, ranks=2))
    with rejoining(host):
        fabric.sm("restart")
    expect_requests(job(host, EVERYONE, ranks=8), JOB_AFTER_A_CHANGE, "after a new SM")
    with rejoining(host):
        host.link(False)
        host.link(True)
    expect_requests(job(host, EVERYONE, ranks=8), JOB_AFTER_A_CHANGE, "after a flap")

    # IPoIB asks for a path or two on every host just after ClientReregister.
    with rejoining(host):
        fabric.sm("restart")
    cost = job(host, [600])
    expect((cost["path_queries"], cost["tables"]), (1, 0), "one look-up after a new SM")


@case(hosts=1000)
def test_a_job_after_every_path_has_aged_gets_an_early_table(fabric):
    """A short sa_recheck stands for the idle hour."""
    host = fabric.start("sa_recheck 3")
    job(host, EVERYONE)
    time.sleep(3)
    expect_requests(job(host, EVERYONE), JOB_AFTER_A_CHANGE, "the later job")


@case(hosts=64)
def test_a_small_subnet_gets_no_subscription_and_no_second_table(fabric):
    host, peers = fabric.start(), range(3, 65)
    job(host, peers)
    for pause in PORT_WORD_SECONDS, SA_WORD_SECONDS - PORT_WORD_SECONDS:
        time.sleep(pause)
        expect_only_checks(job(host, peers))
    expect(host.counts()["subscriptions"], 0)


@case(hosts=1000)
def test_no_size_of_job_costs_much_over_twice_the_packets_of_no_daemon(fabric):
    """The peers' LIDs are all that tells a host how large a table would be."""
    for size in 20, 60, 90, 115, 135, 170, 250:
        cost = job(fabric.start(), random.Random(size).sample(EVERYONE, size))
        expect_packets(cost, size, OF_NO_DAEMON_AT_WORST if size > 20 else 1.1)


def trickle(fabric, look_ups):
    """Four hosts each ask for a random peer, ten times a second."""
    hosts, chance = [fabric.host(number).start() for number in range(2, 6)], random.Random(1)
    before = sum(host.counts()["sa_packets"] for host in hosts)
    for _ in range(look_ups):
        for host in hosts:
            job(host, [chance.randint(6, fabric.size)])
        time.sleep(0.1)
    cost = {"sa_packets": sum(host.counts()["sa_packets"] for host in hosts) - before}
    expect_packets(cost, look_ups * len(hosts), OF_NO_DAEMON_IN_A_TRICKLE)


@case(hosts=64)
def test_a_trickle_costs_what_no_daemon_does_on_a_small_subnet(fabric):
    trickle(fabric, 40)


@case(hosts=240)
def test_a_trickle_costs_what_no_daemon_does_on_a_larger_subnet(fabric):
    trickle(fabric, 80)


@case(hosts=1000, qos=True)
def test_with_qos_a_job_on_one_port_number_gets_a_table(fabric):
    host = fabric.start()
    expect_requests(job(host, EVERYONE, service=0x1002), FIRST_JOB, "the first job")
    expect([host.resolve(request_for(990, service=service)).sl for service in (0x1002, 0x1001, 0)],
           [2, 1, 0], "SLs")
    time.sleep(PORT_WORD_SECONDS)
    expect_only_checks(job(host, EVERYONE, service=0x1002))


@case(hosts=1000, qos=True)
def test_with_qos_ephemeral_ports_share_a_table_only_if_the_site_says_so(fabric):
    def job_on_ephemeral_ports(host):
        requests = [request_for(peer, service=TCP_SERVICE + 32768 + peer) for peer in EVERYONE]
        with metered(host) as cost:
            [replies] = ask_together(host, [requests])
        expect([(reply.path.dlid, reply.path.sl, reply.path.service) for reply in replies],
               [(peer, 0, TCP_SERVICE + 32768 + peer) for peer in EVERYONE])
        return cost

    expect_packets(job_on_ephemeral_ports(fabric.start()), len(EVERYONE), 1.01)
    host = fabric.start("service_id_routing 0x1001-0x1002")
    expect_requests(job_on_ephemeral_ports(host), FIRST_JOB, "with the policy's ids listed")
    expect([host.resolve(request_for(990, service=service)).sl for service in (0x1001, 0x1002)],
           [1, 2], "SLs of the listed ids")


def test_tables_go_on_after_most_hosts_were_switched_off(fabric):
    host, everyone, asleep = fabric.host(40).start("sa_recheck 2"), range(3, 129), range(50, 129)
    job(host, everyone)
    for up, peers in (False, range(3, 50)), (True, everyone):
        fabric.set_links(asleep, up)
        fabric.sm("sweep")
        time.sleep(2)
        job(host, peers)
    host.ctl("flush")
    expect(job(host, everyone)["tables"], 1, "tables")


@case(hosts=300, osm_args="-Q -R dfsssp")
def test_an_sa_that_picks_sls_at_random_is_no_change(fabric):
    host, peers = fabric.start(), range(3, 301)
    assert len({host.saquery(200).sl for _ in range(12)}) > 1, "this SA agrees with itself"
    job(host, peers)
    time.sleep(SA_WORD_SECONDS)
    with metered(host) as cost:
        for _ in range(3):
            job(host, peers)
            time.sleep(PORT_WORD_SECONDS / 2)
    assert not cost["tables"] and cost["path_queries"] < len(peers) / 4, cost
    host.run(f"{BUILD}/ib_acme", "-f", "l", "-d", "[3-22]", "-v")
    host.ctl("verify")


@case(hosts=300)
def test_a_slow_sa_has_at_most_16_requests_and_causes_no_timeout(fabric):
    """Kernels with flow control for MADs send no more, and hold the rest with no timeout."""
    for tables, delay_ms, each in ("yes", 500, 4), ("no", 900, 1):
        host = fabric.start(f"sa_tables {tables}")
        host.fault("sa-delay", 5)  # quick enough to invite more requests at once
        job(host, range(260 if tables == "yes" else 70, 301), ranks=32)
        host.fault("sa-delay", delay_ms)
        replies = ask_together(host, [[acm.by_lid(3 + each * client + n) for n in range(each)]
                                      for client in range(64)])
        statuses = collections.Counter(reply.status for some in replies for reply in some)
        expect(dict(statuses), {acm.OK: 64 * each}, f"statuses with sa_tables {tables}")
        host.fault("sa-delay", 0)
    assert host.counts()["most_in_flight"] <= 16, host.counts()


@case(hosts=32)
def test_multicasts_by_ip_grow_with_the_hosts_and_not_their_square(fabric):
    """The hosts keep step, so that the count does not depend on who is scheduled first."""
    def multicasts(daemon):
        hosts = [fabric.host(number).start(daemon=daemon) for number in range(2, 22)]
        clients = [host.connect() for host in hosts]
        before = sum(host.counts()["multicasts"] for host in hosts)
        for step in range(1, len(hosts)):
            for host, client, peer in zip(hosts, clients, hosts[step:] + hosts[:step]):
                expect(client.ask(acm.by_ip(peer.ip, source=host.ip)).path.dlid, peer.number)
        return sum(host.counts()["multicasts"] for host in hosts) - before

    stock, ours = multicasts("stock"), multicasts("")
    print(f"{ours} multicasts, and {stock} with stock")
    assert ours <= 2 * stock
