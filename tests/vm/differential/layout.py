"""A model of a few hosts' interfaces, and the true answer to each question that host 0 can ask."""
from collections import namedtuple

HOSTS = range(4)
ASKER = 0  # the kernel asks no daemon on behalf of the others
SM_HOSTS = (4, 5)
DEFAULT, BLUE, GREEN = 0xFFFF, 0x8001, 0x8002
QOS_CLASS = 8
FULL, LIMITED = "full", "limited"


def rails(host):
    """Its two ports."""
    return host, host + len(HOSTS) + len(SM_HOSTS)


def gid(port):
    """Made from the GUID that softib gives the port."""
    return f"fe80::14:500:0:{port:x}01"


def link_local(port):
    return f"fe80::214:500:0:{port:x}01"


class Subnet(namedtuple("Subnet", "stem length pkey")):
    def address(self, number):
        return Address(self, number)


class Address(namedtuple("Address", "subnet number")):
    def __str__(self):
        return f"{self.subnet.stem}{self.number}"

    @property
    def cidr(self):
        return f"{self}/{self.subnet.length}"


MAIN = Subnet("192.0.2.", 24, DEFAULT)
STORAGE = Subnet("198.51.100.", 24, DEFAULT)
IPV6 = Subnet("2001:db8::", 64, DEFAULT)
TENANTS = {BLUE: Subnet("10.1.0.", 24, BLUE), GREEN: Subnet("10.2.0.", 24, GREEN)}
FLOATING = [MAIN.address(50), MAIN.address(51), STORAGE.address(50), IPV6.address(50),
            TENANTS[BLUE].address(50)]

# A question is a request to tools/connector.c. Its Truth has the start of the greeting that should come
# back. `version` differs whenever the path does for a reason that the other fields do not show.
Truth = namedtuple("Truth", "acceptor ports is_limited has_class_0_rule version")
# The SLs of a QoS policy, in the order of its rules. None is for no such rule.
Qos = namedtuple("Qos", "class_8 class_0 service default")


class Interface:
    def __init__(self, host, name, ports, addresses, pkey=DEFAULT):
        self.host, self.name, self.ports, self.addresses, self.pkey = host, name, ports, addresses, pkey
        self.is_up = True

    @property
    def is_bond(self):
        return len(self.ports) > 1

    def is_child_of(self, other):
        return self.name.startswith(other.name + ".")


class Layout:
    def __init__(self):
        self.interfaces = []
        self.daemons = dict.fromkeys(HOSTS)  # "acm", "stock" or None
        self.storage_routes = {}  # host: the interface of its on-link route
        self.unplugged = set()
        self.versions = {}  # port: times renumbered or failed over
        self.known_addresses = {}  # an ordered set, of all that there have been
        self.qos = None
        self.memberships = {(host, pkey): FULL for host in HOSTS for pkey in TENANTS}  # None: outside

    def of_host(self, host):
        return [interface for interface in self.interfaces if interface.host == host]

    def live(self):
        return [interface for interface in self.interfaces
                if interface.is_up and set(interface.ports) - self.unplugged
                and self.membership(interface.host, interface.pkey)]

    def membership(self, host, pkey):
        return self.memberships.get((host, pkey), FULL)

    def truth(self, host, ports, pkey, has_class_0=False):
        """None if there is no path. Of a bond's two ports, the active one is meant."""
        members = self.membership(ASKER, pkey), self.membership(host, pkey)
        if None in members or FULL not in members or set(ports) <= self.unplugged:
            return None
        version = self.qos, members, [(self.versions.get(port, 0), port in self.unplugged) for port in ports]
        has_rule = has_class_0 and self.qos is not None and self.qos.class_0 is not None
        return Truth(f"host{host} partition={pkey & 0x7fff:#06x} ", ports, members[0] == LIMITED, has_rule,
                     version)

    def questions(self):
        """Each question that makes sense now, with its Truth, or None if it has no answer."""
        live = self.live()
        own = [interface for interface in live if interface.host == ASKER]
        holders = {address: interface for interface in live for address in interface.addresses}
        self.known_addresses.update(dict.fromkeys(holders))
        found = dict(self._by_gid())
        for address in self.known_addresses:
            found.update(self._by_ip(address, holders.get(address), own))
        for source in own:
            found.update(self._link_local(source, live))
        return found

    def _by_ip(self, address, holder, own):
        def truth(has_class_0):
            return holder and self.truth(holder.host, holder.ports, holder.pkey, has_class_0)

        sources = [source for interface in own for source in interface.addresses
                   if source.subnet == address.subnet]
        has_route = address.subnet == STORAGE and self.storage_routes.get(ASKER) in own
        if not sources and not has_route:
            return
        # Only for IPv4 does the kernel name a QoS class.
        is_ipv4 = address.subnet != IPV6
        yield str(address), truth(is_ipv4)
        if is_ipv4:
            yield f"{address} tos={QOS_CLASS}", truth(False)
        if len(sources) > 1:
            yield f"{address} from={sources[-1]}", truth(is_ipv4)

    def _link_local(self, source, live):
        """A port's link-local address is the same on its parent and on every child."""
        for holder in live:
            if holder.host != source.host and holder.pkey == source.pkey and not holder.is_bond:
                yield (f"{link_local(holder.ports[0])}%{source.name}",
                       self.truth(holder.host, holder.ports, holder.pkey))

    def _by_gid(self):
        """The kernel hands a connection by GID only to a listener in the first network namespace."""
        source = next((port for port in rails(ASKER) if port not in self.unplugged), None)
        for pkey in DEFAULT, *TENANTS:
            if source is None or not self.membership(ASKER, pkey):
                continue
            for host in HOSTS:
                for port in rails(host):
                    yield (f"{gid(port)} from={gid(source)} pkey={pkey:#x} connect={int(host == ASKER)}",
                           self.truth(host, (port,), pkey))
