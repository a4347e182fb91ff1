"""A model of a few hosts' interfaces, and the true answer to each question that they can ask."""
from collections import namedtuple

HOSTS = range(4)
SM_HOSTS = (4, 5)
DEFAULT, BLUE, GREEN = 0xFFFF, 0x8001, 0x8002
QOS_CLASS = 8


def rails(host):
    """Its two ports."""
    return host, host + len(HOSTS) + len(SM_HOSTS)


def link_local(port):
    """Made from the GUID that softib gives the port."""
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

# `options` are route-client's.
Question = namedtuple("Question", "asker destination options")
# Of a bond's two `ports`, the active one is meant. `version` differs whenever the path does for a
# reason that the other fields do not show.
Truth = namedtuple("Truth", "host ports pkey sl version")
Qos = namedtuple("Qos", "default_sl class_sl service_sl")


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

    def of_host(self, host):
        return [interface for interface in self.interfaces if interface.host == host]

    def live(self):
        return [interface for interface in self.interfaces
                if interface.is_up and set(interface.ports) - self.unplugged]

    def askers(self):
        return [host for host in HOSTS if self.daemons[host] == "acm"]

    def sl(self, tos):
        if not self.qos:
            return 0
        if tos == QOS_CLASS:
            return self.qos.class_sl
        return self.qos.default_sl if self.qos.service_sl is None else self.qos.service_sl

    def truth(self, holder, tos=0):
        version = tuple((self.versions.get(port, 0), port in self.unplugged) for port in holder.ports)
        return Truth(holder.host, holder.ports, holder.pkey, self.sl(tos), version)

    def questions(self):
        """Each question to which there is an answer, with its Truth; None if nobody has the address."""
        live = self.live()
        holders = {address: interface for interface in live for address in interface.addresses}
        self.known_addresses.update(dict.fromkeys(holders))
        found = {}
        for asker in self.askers():
            own = [interface for interface in live if interface.host == asker]
            for address in self.known_addresses:
                if address in holders:
                    found.update(self._about(address, holders[address], asker, own))
                else:
                    found[Question(asker, str(address), "")] = None
            for source in own:
                found.update(self._link_local(source, live))
        return found

    def _about(self, address, holder, asker, own):
        sources = [source for interface in own for source in interface.addresses
                   if source.subnet == address.subnet]
        has_route = address.subnet == STORAGE and self.storage_routes.get(asker) in own
        if not sources and not has_route:
            return
        yield Question(asker, str(address), ""), self.truth(holder)
        if self.qos and address.subnet != IPV6:
            yield Question(asker, str(address), f"tos={QOS_CLASS}"), self.truth(holder, QOS_CLASS)
        if len(sources) > 1:
            yield Question(asker, str(address), f"from={sources[-1]}"), self.truth(holder)

    def _link_local(self, source, live):
        """A port's link-local address is the same on its parent and on every child."""
        for holder in live:
            if holder.host != source.host and holder.pkey == source.pkey and not holder.is_bond:
                address = f"{link_local(holder.ports[0])}%{source.name}"
                yield Question(source.host, address, ""), self.truth(holder)
