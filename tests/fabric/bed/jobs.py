"""Asking for paths as the kernel does for a job's ranks, and what that costs."""
import concurrent.futures
import contextlib
import time

from . import acm
from .checks import expect
from .load import ask_many

# How long each of a path's two stamps is good. A case that sleeps this long is past the promise.
PORT_WORD_SECONDS, SA_WORD_SECONDS = 1, 5
# With no daemon, a look-up is a query and its reply.
PACKETS_WITH_NO_DAEMON = 2
TCP_SERVICE = 0x01060000  # plus the port number


def request_for(number, pkey=0xffff, **fields):
    return acm.by_gid(acm.node_gid(number), pkey=pkey, **fields)


def ask_together(host, lists):
    """One client for each list of requests. Returns the lists of replies.

    Requests are sent ahead, so that a burst stays one when this process has to wait for a CPU.
    """
    def rank(client, requests):
        with client:
            return list(ask_many(client, requests))

    clients = [host.connect() for _ in lists]
    with concurrent.futures.ThreadPoolExecutor(len(lists)) as pool:
        return list(pool.map(rank, clients, lists))


@contextlib.contextmanager
def metered(host):
    """Yields a dictionary, which gets the growth of the host's counts, and "seconds"."""
    cost, before, began = {}, host.counts(), time.monotonic()
    yield cost
    cost.update({key: count - before[key] for key, count in host.counts().items()},
                seconds=time.monotonic() - began)


def job(host, peers, ranks=1, **fields):
    """Every rank asks for every peer, which must have its first LID. Returns the cost."""
    peers = list(peers)
    orders = [peers[start:] + peers[:start]
              for start in (rank * len(peers) // ranks for rank in range(ranks))]
    requests = [[request_for(peer, **fields) for peer in order] for order in orders]
    with metered(host) as cost:
        replies = ask_together(host, requests)
    for order, answers in zip(orders, replies):
        expect([(peer, reply) for peer, reply in zip(order, answers)
                if not reply.path or reply.path.dlid != peer][:5], [], "wrong answers")
    return cost
