"""The library behind the fabric tests. docs/testing.md shows how to write a case."""
from .checks import case, expect, wait_until
from .fabric import BUILD, STOCK, TOP, Fabric, Host

__all__ = ["BUILD", "STOCK", "TOP", "Fabric", "Host", "case", "expect", "wait_until"]
