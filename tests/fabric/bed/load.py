"""Clients that keep asking, each on one connection as librdmacm does, while a case makes trouble."""
import itertools
import random
import threading
import time
import traceback

from .checks import wait_until


class BusyClients:
    """Each calls exchange(client, random) again and again, and ends at its first exception."""

    def __init__(self, host, count, exchange, seed=0, pause=0.001):
        self.done, self._failures, self._stopping = [0] * count, [], False
        self._exchange, self._pause = exchange, pause
        self._threads = [
            threading.Thread(target=self._work, daemon=True,
                             args=(index, host.connect(), random.Random(f"{seed}.{index}")))
            for index in range(count)]

    def _work(self, index, client, chance):
        with client:
            try:
                while not self._stopping:
                    self._exchange(client, chance)
                    self.done[index] += 1
                    time.sleep(self._pause)
            except Exception:
                self._failures.append(traceback.format_exc())

    def check(self):
        assert not self._failures, f"{len(self._failures)} clients failed:\n{self._failures[0]}"

    def await_progress(self):
        """Returns when every client has had the reply to a request sent after this call."""
        before = list(self.done)
        wait_until(lambda: self.check() or all(now >= then + 2
                                               for now, then in zip(self.done, before)),
                   "every client to be answered", seconds=60, pause=0.005)

    def __enter__(self):
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, error, *_):
        self._stopping = True
        if not error:
            for thread in self._threads:
                thread.join()
            self.check()


def ask_many(client, requests, batch=100):
    """Yields the replies to any number of requests, sent a batch at a time."""
    requests = iter(requests)
    while chunk := list(itertools.islice(requests, batch)):
        client.send(b"".join(chunk))
        for _ in chunk:
            yield client.receive()
