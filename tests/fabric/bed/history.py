"""What has been true of a port, so that an answer can be judged by when it was asked for."""
import math
import time

from .jobs import PORT_WORD_SECONDS


class History:
    """The values that one fact has had, each with the time until which an answer may show it."""

    def __init__(self, value):
        self.spans = [[value, math.inf]]

    @property
    def now(self):
        return self.spans[-1][0]

    def change(self, value, action):
        """While `action` runs, the SA may give the old value or the new."""
        self.spans.append([value, math.inf])
        action()
        self.spans[-2][1] = time.monotonic() + PORT_WORD_SECONDS

    def allowed(self, asked):
        return {value for value, until in self.spans if until >= asked}

    def __repr__(self):
        return ", ".join(f"{value} until {until:.3f}" for value, until in self.spans[-3:])
