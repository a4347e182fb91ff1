"""Ordinary resolving, checked against the SA."""
from bed import acm, expect


def test_each_form_equals_the_sa(fabric):
    fabric.host(3).start()
    host = fabric.start()
    for request, number in ((acm.by_name("node3"), 3), (acm.by_ip("10.0.0.3"), 3),
                            (acm.by_ip("10.0.0.3", source=host.ip), 3), (acm.by_lid(100), 100),
                            (acm.by_gid(acm.node_gid(101)), 101)):
        wanted = host.saquery(number)
        expect(host.resolve(request), wanted, "from the fabric")
        expect(host.resolve(request), wanted, "from the cache")
