"""Declaring cases, and waiting and checking in them."""
import time


def case(alone=False, **fabric):
    """Sets the arguments of a case's Fabric. One that is `alone` runs while no other does."""
    def declare(function):
        function.alone, function.fabric = alone, fabric
        return function
    return declare


def expect(actual, wanted, what="value"):
    assert actual == wanted, f"{what}: got {actual!r}, wanted {wanted!r}"


def wait_until(condition, what, seconds=30, pause=0.02):
    """Returns the first true result of condition()."""
    end = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < end, f"waited {seconds} s in vain for {what}"
        time.sleep(pause)
    return result
