"""No client and no outage may cost the other clients their answers."""
import collections
import resource
import select
import time

from bed import acm, expect, wait_until
from bed.load import BusyClients, ask_many

PATIENT = "timeout 60000"  # so that whatever returns during a case has not merely timed out
ROUGH, OTHER = 20001, 20002


def expect_served(host, lid, uid=OTHER):
    """A newcomer gets a path from the SA, and then from the cache."""
    with host.connect(uid=uid) as client:
        for _ in range(2):
            reply = client.ask(acm.by_lid(lid))
            assert reply.path and reply.path.dlid == lid, reply


def expect_idle(host, seconds=2):
    """Announcements and retries die down. A daemon that spins or polls is never this quiet."""
    def is_quiet():
        cpu, wakeups, log = host.cpu_seconds(), host.wakeups(), host.log()
        time.sleep(seconds)
        return (host.cpu_seconds() - cpu <= 0.05 and host.wakeups() - wakeups <= 10 * seconds and
                len(host.log()) - len(log) < 1000)

    wait_until(is_quiet, "the daemon to idle")


def start_silent_peer(fabric):
    """Stock does not announce itself, so node3's name really has to be asked for."""
    fabric.host(3).start(daemon="stock")


def daemon(host):
    return host.ctl_json("status")["daemon"]


def has_reply(client):
    poller = select.poll()
    poller.register(client.socket, select.POLLIN)
    return bool(poller.poll(0))


def test_10000_clients(fabric):
    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    assert hard >= 15000, f"this case needs 15,000 descriptors, and the hard limit is {hard}"
    # The usual soft limit, which the daemon has to raise for itself.
    resource.setrlimit(resource.RLIMIT_NOFILE, (1024, hard))
    host = fabric.start()
    resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))
    files, memory = host.open_files(), host.memory_kb()
    clients = [host.connect() for _ in range(10000)]
    for index, client in enumerate(clients):
        client.send(acm.by_lid(1 + index % 100))
    for index, client in enumerate(clients):
        reply = client.receive()
        assert reply.path and reply.path.dlid == 1 + index % 100, reply
    expect_served(host, 101)
    growth = host.memory_kb() - memory
    print(f"{growth} kB for 10,000 clients")
    assert growth < 30000, f"{growth} kB"
    for client in clients:
        client.close()
    wait_until(lambda: host.open_files() <= files, "the connections to be closed")


def test_a_client_that_never_reads(fabric):
    host = fabric.start()
    request, sent = acm.by_lid(10), 0
    with host.connect(uid=ROUGH) as deaf:
        deaf.ask(request)
        memory = host.memory_kb()
        while select.select([], [deaf.socket], [], 1)[1]:
            deaf.send(request)
            sent += 1
            assert sent < 100000, "the daemon buffers replies without end"
        expect_served(host, 11)
        expect_idle(host)
        assert host.memory_kb() - memory < 500
        # It was only made to wait.
        expect({deaf.receive().path.dlid for _ in range(sent)}, {10})
        assert not has_reply(deaf)


def test_clients_that_leave_early(fabric):
    start_silent_peer(fabric)
    host = fabric.start("timeout 500", "retries 0")
    files = host.open_files()
    for index in range(1100):
        for request in acm.by_lid(10), acm.by_lid(10)[:40], acm.by_name(f"gone{index}"):
            with host.connect(uid=ROUGH) as client:
                client.send(request)
    expect_served(host, 11)
    expect(host.ask(acm.by_name("node3"), uid=OTHER).path, host.saquery(3))
    wait_until(lambda: host.open_files() <= files, "the connections to be closed")
    wait_until(lambda: not daemon(host)["requests_in_flight"], "their look-ups to end")
    expect(host.provider()["restarts"], 0, "restarts")


def test_clients_that_trickle(fabric):
    host = fabric.start()
    request = acm.by_lid(10)
    tricklers = [host.connect(uid=ROUGH) for _ in range(100)]
    for index, byte in enumerate(request):
        assert not any(map(has_reply, tricklers)), "a reply to part of a request"
        for client in tricklers:
            client.send(bytes([byte]))
        expect_served(host, 11 + index)
    expect({client.receive().path.dlid for client in tricklers}, {10})


def test_unresolvable_names_delay_only_their_callers(fabric):
    start_silent_peer(fabric)
    host = fabric.start(PATIENT)
    waiting = [host.connect() for _ in range(200)]
    for index, client in enumerate(waiting):
        client.send(acm.by_name(f"typo{index}"))
    wait_until(lambda: daemon(host)["requests_in_flight"] == len(waiting), "the bad names")
    expect(host.ask(acm.by_name("node3"), uid=OTHER).path, host.saquery(3))
    expect(host.ask(acm.by_ip("10.0.0.3")).path, host.saquery(3), "for the same user")
    assert not any(map(has_reply, waiting))


def test_100000_unknown_destinations(fabric):
    start_silent_peer(fabric)
    host = fabric.start()
    expect_served(host, 10)
    memory = host.memory_kb()
    kinds = (lambda i: acm.by_name(f"absent{i}", acm.NODELAY),
             lambda i: acm.by_gid(f"fe80::dead:{i >> 16:x}:{i & 0xffff:x}", acm.NODELAY),
             lambda i: acm.by_ip(f"10.{1 + (i >> 16)}.{i >> 8 & 255}.{i & 255}", acm.NODELAY,
                                 host.ip))
    statuses = collections.Counter()

    def bystander(client, chance):
        lid = chance.randint(1, fabric.size)
        reply = client.ask(acm.by_lid(lid, chance.choice((0, acm.QUERY_SA))))
        assert reply.path and reply.path.dlid == lid, reply

    with host.connect(uid=ROUGH) as rough, BusyClients(host, 2, bystander, pause=0.01) as others:
        for index, reply in enumerate(ask_many(rough, (kinds[i % 3](i) for i in range(100000)))):
            statuses[reply.status] += 1
            if index % 10000 == 9999:
                others.await_progress()
    assert set(statuses) <= {acm.ENODATA, acm.ENOMEM}, statuses
    expect(host.ask(acm.by_name("node3"), uid=OTHER).path, host.saquery(3))
    expect(host.ask(acm.by_lid(10, acm.NODELAY)).status, acm.OK, "a path cached before")
    growth = host.memory_kb() - memory
    print(f"{growth} kB, {dict(statuses)}")
    assert growth < 10000, f"{growth} kB"


def test_one_user_cannot_take_every_connection(fabric):
    # This process keeps the low limit too, and stays under it.
    resource.setrlimit(resource.RLIMIT_NOFILE, (800, 800))
    host = fabric.start()
    expect_served(host, 10)
    limit, held = daemon(host)["client_limit"], []
    for uid in ROUGH, ROUGH + 10, ROUGH + 20:
        while (status := (client := host.connect(uid=uid)).ask(acm.by_lid(10)).status) == acm.OK:
            held.append(client)
        expect(status, acm.ENOMEM, "past the limit")
        assert limit // 2 < len(held) < limit, f"{len(held)} of {limit}"
    for _ in range(1000):
        host.connect(uid=ROUGH).close()
    expect_served(host, 11)
    host.ctl("restart", "ibacmp")
    expect({client.ask(acm.by_lid(12)).status for client in held}, {acm.OK})
    expect_idle(host)
    for client in held:
        client.close()
    wait_until(lambda: host.ask(acm.by_lid(10), uid=ROUGH).path, "the user's share to come back")


def test_one_user_cannot_take_every_lookup(fabric):
    start_silent_peer(fabric)
    host = fabric.start(PATIENT)
    # A look-up stays charged to the user after its connection has gone.
    for first in range(0, 20000, 1000):
        clients = [host.connect(uid=ROUGH) for _ in range(1000)]
        for index, client in enumerate(clients, first):
            client.send(acm.by_name(f"absent{index}"))
        wait_until(lambda: daemon(host)["requests_in_flight"] + sum(map(has_reply, clients))
                   >= first + 1000, "the requests to be read")
        refusals = {client.receive().status for client in clients if has_reply(client)}
        for client in clients:
            client.close()
        if refusals:
            break
    expect(refusals, {acm.ENOMEM}, "past the limit")
    expect_served(host, 10)
    expect(host.ask(acm.by_name("node3"), uid=OTHER).path, host.saquery(3))
    expect(host.ask(acm.by_lid(10), uid=ROUGH).status, acm.OK, "a cached path for that user")
    host.ctl("verify")


def test_an_unreachable_sa(fabric):
    host = fabric.start("timeout 1000", "retries 0", "sa_depth 1")
    expect_served(host, 10)
    host.sa(False)
    missing, began = [host.connect() for _ in range(100)], time.monotonic()
    for index, client in enumerate(missing):
        client.send(acm.by_lid(11 + index))
    expect_served(host, 10)
    expect({client.receive().status for client in missing}, {acm.ETIMEDOUT})
    # In turn they would take over 100 s.
    assert time.monotonic() - began < 15
    expect_served(host, 10)
    expect_idle(host)
    host.sa(True)
    expect(host.await_path(acm.by_lid(11)), host.saquery(11))


def test_a_busy_or_lossy_sa(fabric):
    host = fabric.start("timeout 100", "retries 20")
    host.fault("sa-status", 1, 3)
    expect_served(host, 10)
    assert host.provider()["sa"]["busy"]
    host.fault("sa-loss", 20)
    clients = [host.connect() for _ in range(20)]
    for index, client in enumerate(clients):
        client.send(acm.by_lid(11 + index))
    expect([client.receive().path.dlid for client in clients], list(range(11, 31)))
