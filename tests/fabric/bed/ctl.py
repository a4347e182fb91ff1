"""Reading what ibacmctl prints."""
import json
import re

from .checks import expect
from .fabric import TOP

FAILED, USAGE, NOT_RUNNING, NOT_PERMITTED, NOT_FOUND, TIMED_OUT, PROBLEM_FOUND = range(1, 8)
MANUAL = f"{TOP}/docs/man/ibacmctl.8"


def outcome(host, status, *words, **arguments):
    """The JSON of a command that must exit with `status`."""
    result = host.ctl(*words, "--json", check=False, **arguments)
    expect((result.returncode, result.stderr), (status, ""), f"{words} printed {result.stdout}")
    return json.loads(result.stdout)


def parse_samples(text):
    pairs = [line.rsplit(" ", 1) for line in text.splitlines() if not line.startswith("#")]
    expect(len(dict(pairs)), len(pairs), "the number of distinct series")
    return {name: float(value) for name, value in pairs}


def samples(host, **arguments):
    return parse_samples(host.ctl("metrics", **arguments).stdout)


def member_names(value):
    if isinstance(value, dict):
        return set(value).union(*map(member_names, value.values()))
    return set().union(*map(member_names, value)) if isinstance(value, list) else set()


def expect_documented(names):
    with open(MANUAL) as manual:
        expect(set(names) - set(re.findall(r"\w+", manual.read())), set(), "not in the manual")
