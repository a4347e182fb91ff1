"""The daemon outlives its worker, its SM and its adapter, and recovers by itself."""
import itertools
import os
import signal
import time

from bed import BUILD, acm, expect, wait_until
from bed.load import BusyClients

# A worker that has answered, and has lived this long, is replaced with no back-off.
USEFUL_SECONDS = 0.15


def test_100_worker_kills_fail_no_request(fabric):
    fabric.host(3).start()
    host = fabric.start()

    def exchange(client, chance):
        lid = chance.randint(4, fabric.size)
        request, lid = chance.choice(((acm.by_lid(lid), lid), (acm.by_gid(acm.node_gid(lid)), lid),
                                      (acm.by_lid(lid, acm.QUERY_SA), lid),
                                      (acm.by_name("node3"), 3), (acm.by_ip("10.0.0.3"), 3)))
        reply = client.ask(request)
        assert reply.path and reply.path[1:5] == (acm.node_gid(lid), host.gid, lid, 2), reply

    with BusyClients(host, 16, exchange, pause=0.005) as clients:
        clients.await_progress()
        files = host.open_files()
        for _ in range(100):
            time.sleep(USEFUL_SECONDS)
            host.kill_worker()
            clients.await_progress()
        wait_until(lambda: host.open_files() <= files, "the number of open files to come back")
    expect(host.provider()["restarts"], 100, "restarts")
    expect(host.counters().errors, 0, "errors")
    print(f"{sum(clients.done)} requests")


def test_a_request_outlives_a_stopped_or_restarted_worker(fabric):
    host = fabric.start()
    with host.connect() as client:
        os.kill(host.workers()[0], signal.SIGSTOP)
        expect(client.ask(acm.by_lid(10)).path, host.saquery(10))
        assert "hung" in host.provider()["last_failure"]

        host.sa(False)
        asked = host.counts()["path_queries"]
        client.send(acm.by_lid(11))
        wait_until(lambda: host.counts()["path_queries"] > asked, "the query to be lost")
        host.sa(True)
        host.ctl("restart", "ibacmp")
        expect(client.receive().path, host.saquery(11))


def test_workers_end_with_the_broker(fabric):
    host = fabric.start()
    [worker] = host.workers()
    os.kill(host.pid, signal.SIGKILL)
    wait_until(lambda: not os.path.exists(f"/proc/{worker}/exe"), "the worker to end")
    # What the dead daemon left behind does not stop the next.
    host.run(f"{BUILD}/ibacm")
    try:
        expect(host.resolve(acm.by_lid(10)).dlid, 10)
    finally:
        os.kill(host.ctl_json("status")["daemon"]["pid"], signal.SIGKILL)


def test_without_an_adapter_it_stays_up_and_says_so_once(fabric):
    host = fabric.host(2)
    host.rig("adapter", "off")
    host.start(join=False)
    with host.connect() as client:
        for request in (acm.by_lid(10), acm.by_name("node3"), acm.by_ip("10.0.0.3")) * 20:
            expect(client.ask(request).status, acm.ESRCADDR)
        host.ctl("reload")
        host.ctl("restart", "ibacmp")
        expect(host.log().count("no InfiniBand adapter"), 1, host.log())
        assert "no InfiniBand adapter" in host.ctl("status").stdout

        host.rig("adapter", "on")
        host.ctl("reload")
        path = wait_until(lambda: client.ask(acm.by_lid(10)).path, "the monitor to open the adapter")
        expect(path, host.saquery(10))


def test_an_sa_that_is_down_at_start(fabric):
    fabric.host(3).start()
    host = fabric.host(2)
    host.sa(False)
    host.start("timeout 100", "retries 0", join=False)
    expect(host.ask(acm.by_lid(10)).status, acm.ETIMEDOUT)
    wait_until(lambda: host.counts()["joins"] >= 2, "the join to be tried again")
    host.sa(True)
    expect(host.await_path(acm.by_lid(10)), host.saquery(10))
    expect(host.await_path(acm.by_name("node3")), host.saquery(3))


def test_a_link_that_is_down_at_start_or_with_queries_pending(fabric):
    host = fabric.host(2)
    host.link(False)
    host.start(join=False)
    with host.connect() as client:
        assert client.ask(acm.by_lid(10)).status
        host.link(True)
        expect(host.await_path(acm.by_lid(10)).dlid, 10)

        host.sa(False)
        asked = host.counts()["path_queries"]
        client.send(acm.by_lid(11))
        wait_until(lambda: host.counts()["path_queries"] > asked, "the query to be lost")
        host.link(False)
        assert client.receive().status
        assert client.ask(acm.by_lid(10)).status, "a path from a port that is down"
        host.sa(True)
        host.link(True)
        expect(host.await_path(acm.by_lid(11)), host.saquery(11))
    expect(host.provider()["restarts"], 0, "restarts")


def test_events_in_any_order_change_nothing(fabric):
    fabric.host(3).start()
    host = fabric.start()
    wanted, files = host.resolve(acm.by_name("node3")), host.open_files()
    host.fault("sa-delay", 20)
    for order in itertools.permutations(("client_reregister", "port_error", "port_active",
                                         "lid_change")):
        host.ask(acm.by_lid(10, acm.NODELAY))
        for event in order:
            host.event(event)
        expect(host.await_path(acm.by_lid(3)), wanted, order)
    expect(host.await_path(acm.by_name("node3")), wanted)
    expect(fabric.host(3).await_path(acm.by_name("node2", source="node3")).dlid, 2)
    wait_until(lambda: host.open_files() <= files, "the number of open files to come back")
    expect(host.provider()["restarts"], 0, "restarts")
