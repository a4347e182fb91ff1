"""Running the providers of tests/providers/."""
import os
import shutil

from . import acm
from .checks import expect
from .fabric import BUILD

WORKER_UID = 61025
PUPPET_LID, STEADY_LID = 1000, 7


def built(name):
    return f"{BUILD}/prov/libibacmp.so" if name == "ibacmp" else f"{BUILD}/providers/lib{name}.so"


def install(host, path, name):
    """Copies a provider to a path under the host's /run."""
    shutil.copyfile(built(name), host.file(host.write(path, "")))
    os.chmod(host.file(path), 0o755)
    return path


def start_with(fabric, names, *lines):
    """Starts node2 with these providers, of which the first has the port."""
    host = fabric.host(2)
    for name in names:
        install(host, f"/run/providers/lib{name}.so", name)
    return host.start("provider_lib_path /run/providers", f"provider {names[0]} default", *lines,
                      join=names[0] == "ibacmp")


def start_puppet(fabric, *lines):
    host = start_with(fabric, ["puppet", "steady"], *lines)
    host.await_path(acm.by_name("nothing"))
    return host


def obey(host, order):
    return host.ask(acm.by_name(order))


def outcome(host, order):
    """The errno with which an order failed inside the provider, or 0."""
    reply = obey(host, order)
    assert reply.path, f"{order}: {reply}"
    return reply.path.dlid - PUPPET_LID


def require_death(host, order, cause):
    """The order ends two workers and then fails, on a connection that outlives them."""
    assert cause, "an empty cause would match any failure"
    before = host.provider("puppet")["failures"]
    with host.connect() as client:
        expect(client.ask(acm.by_name(order)).status, acm.ENOTCONN, order)
        puppet = host.ctl_json("restart", "puppet")["provider"]
        expect(puppet["failures"], before + 2, f"failures after {order}")
        assert cause in puppet["last_failure"], f"{order}: {puppet['last_failure']}"
        expect(client.ask(acm.by_name("nothing")).path.dlid, PUPPET_LID, f"LID after {order}")
