"""Random changes to a Layout, as commands for scenarios/differential.sh, and the questions to ask."""
import random
import shlex
from collections import namedtuple

from layout import (DEFAULT, FLOATING, HOSTS, IPV6, MAIN, QOS_CLASS, SM_HOSTS, STORAGE, TENANTS,
                    Interface, Layout, Qos, rails)

AFFECTED_QUESTIONS, QUESTIONS = 4, 6
FIRST_NEW_LID = 100
SERVICE_OF_ROUTE_CLIENT = "service-id: 0x0000000001111c06"

# `truths` has every Question that can be asked after the change; `focus` has those that it is tried with.
Change = namedtuple("Change", "description commands truths focus")


class Planner:
    """Each change_ method alters the layout and says what it did, or returns None if it cannot."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.layout = Layout()
        self.commands = []
        self.sm_host = SM_HOSTS[-1]
        self.next_lid = FIRST_NEW_LID
        self.deck = []

    def run(self, *words):
        self.commands.append("must " + shlex.join(map(str, words)))

    def ip(self, host, *commands):
        self.run("ip_on", host, *commands)

    def pick(self, choices):
        choices = list(choices)
        return self.random.choice(choices) if choices else None

    def pick_host(self):
        """Host 0's daemon is the one that the kernel asks, so it gets a double share."""
        return self.pick([0, *HOSTS])

    def changeable(self):
        return [interface for interface in self.layout.interfaces if interface.host in HOSTS]

    def start(self):
        for host in SM_HOSTS:
            self.layout.interfaces.append(Interface(host, f"ib{host}", (host,), [MAIN.address(10 + host)]))
        self.layout.daemons[0] = "acm"  # from the start, and never restarted
        for host, daemon in zip(HOSTS[1:], self.random.sample(["acm", "stock", None], 3)):
            self.set_daemon(host, daemon)
        said = [self.change_rails(host) for host in HOSTS]
        said += [self.change_child() for _ in range(4)] + [self.change_address() for _ in range(4)]
        return "; ".join(filter(None, said))

    def change(self):
        """Deals from a deck, so that a short run has every kind too."""
        while True:
            if not self.deck:
                self.deck = [self.change_address] * 3 + [self.change_state, self.change_rails] * 2 + [
                    self.change_takeover, self.change_child, self.change_cable, self.change_bond,
                    self.change_route, self.change_arp, self.change_daemon, self.change_sm,
                    self.change_qos, self.change_qos_off]
                self.random.shuffle(self.deck)
            said = self.deck.pop()()
            if said:
                return said

    def change_rails(self, host=None):
        host = self.pick_host() if host is None else host
        style = self.pick(["one rail", "two rails in one subnet", "a storage rail", "a bond"])
        first, second = rails(host)
        old = self.layout.of_host(host)
        commands = [f"link delete {each.name}" for each in old if each.is_bond or each.pkey != DEFAULT]
        for port in first, second:
            commands += [f"link set ib{port} down", f"address flush dev ib{port}"]
        new = [Interface(host, f"ib{first}", (first,), [MAIN.address(10 + first), IPV6.address(10 + first)])]
        if style == "a bond":
            new[0].name, new[0].ports = "bond0", (first, second)
            commands += ["link add bond0 type bond mode active-backup miimon 100",
                         f"link set ib{first} master bond0", f"link set ib{second} master bond0"]
        elif style != "one rail":
            subnet = STORAGE if style == "a storage rail" else MAIN
            new.append(Interface(host, f"ib{second}", (second,), [subnet.address(10 + second)]))
        if self.random.random() < 0.5:
            new[0].addresses.append(STORAGE.address(10 + first))
        for each in new:
            commands += [f"address add {address.cidr} dev {each.name}" for address in each.addresses]
            commands.append(f"link set {each.name} up")
        for port in self.layout.unplugged & {first, second}:
            self.plug(port)
        self.ip(host, *commands)
        self.layout.interfaces = [each for each in self.layout.interfaces if each.host != host] + new
        self.layout.storage_routes.pop(host, None)
        return f"host {host} gets {style}"

    def change_child(self):
        host, pkey = self.pick_host(), self.pick([*TENANTS, min(TENANTS)])
        parent = self.pick(each for each in self.layout.of_host(host)
                           if each.is_up and each.pkey == DEFAULT and not each.is_bond)
        if not parent:
            return None
        name = f"{parent.name}.{pkey:x}"
        for child in self.layout.of_host(host):
            if child.name == name:
                self.ip(host, f"link delete {name}")
                self.layout.interfaces.remove(child)
                return f"{name} is deleted"
        address = TENANTS[pkey].address(10 + parent.ports[0])
        self.ip(host, f"link add link {parent.name} name {name} type ipoib pkey {pkey:#x}",
                f"address add {address.cidr} dev {name}", f"link set {name} up")
        self.layout.interfaces.append(Interface(host, name, parent.ports, [address], pkey))
        return f"{name} is created"

    def add_address(self, interface, address):
        self.ip(interface.host, f"address add {address.cidr} dev {interface.name}")
        interface.addresses.append(address)

    def delete_address(self, interface, address):
        self.ip(interface.host, f"address delete {address.cidr} dev {interface.name}")
        interface.addresses.remove(address)

    def new_home(self, address):
        return self.pick(each for each in self.changeable()
                         if each.is_up and each.pkey == address.subnet.pkey and address not in each.addresses)

    def change_address(self):
        address = self.pick(FLOATING)
        old = [each for each in self.changeable() if address in each.addresses]
        new = None if old and self.random.random() < 0.15 else self.new_home(address)
        if not old and not new:
            return None
        for each in old:
            self.delete_address(each, address)
        if new:
            self.add_address(new, address)
        return f"{address} moves to {new.name} of host {new.host}" if new else f"{address} is removed"

    def set_state(self, interface, is_up):
        """A parent takes its children with it. No address is ever on two interfaces that are up."""
        family = [interface] + [each for each in self.layout.of_host(interface.host)
                                if each.is_child_of(interface)]
        for each in family:
            if is_up and not each.is_up:
                taken = {address for other in self.layout.interfaces if other.is_up
                         for address in other.addresses}
                for address in [address for address in each.addresses if address in taken]:
                    self.delete_address(each, address)
            each.is_up = is_up
        if self.layout.storage_routes.get(interface.host) is interface:
            del self.layout.storage_routes[interface.host]
        self.ip(interface.host, f"link set {interface.name} {'up' if is_up else 'down'}")

    def change_state(self):
        down = [each for each in self.changeable() if not each.is_up
                and not any(each.is_child_of(other) and not other.is_up for other in self.changeable())]
        is_up = self.random.random() < 0.6 * len(down)
        interface = self.pick(down if is_up else [each for each in self.changeable() if each.is_up])
        if not interface:
            return None
        self.set_state(interface, is_up)
        return f"{interface.name} of host {interface.host} goes {'up' if is_up else 'down'}"

    def change_takeover(self):
        """As failover scripts do it: the address stays behind on an interface that is down."""
        old, address = self.pick((each, address) for each in self.changeable() if each.is_up
                                 for address in each.addresses if address in FLOATING) or (None, None)
        if not old:
            return None
        self.set_state(old, False)
        new = self.new_home(address)
        if new:
            self.add_address(new, address)
        return f"{old.name} of host {old.host} goes down with {address}" + (
            f", which {new.name} of host {new.host} takes over" if new else "")

    def plug(self, port):
        self.layout.unplugged.remove(port)
        self.run("link_up", port)
        self.run("wait_active", port)

    def change_cable(self):
        port = self.pick(sorted(self.layout.unplugged))
        if port is not None:
            self.plug(port)
            return f"port {port} is plugged in"
        port = self.pick(port for each in self.changeable() for port in each.ports)
        self.layout.unplugged.add(port)
        self.run("link_down", port)
        return f"port {port} is unplugged"

    def touch(self, port):
        self.layout.versions[port] = self.layout.versions.get(port, 0) + 1

    def change_bond(self):
        bond = self.pick(each for each in self.layout.live()
                         if each.is_bond and not self.layout.unplugged & set(each.ports))
        if not bond:
            return None
        self.run("eventually", "switch_bond", bond.host, *bond.ports)
        self.touch(bond.ports[0])
        return f"the bond of host {bond.host} switches ports"

    def change_route(self):
        host = self.pick(self.layout.askers())
        interface = self.pick(each for each in self.layout.live() if each.host == host
                              and any(address.subnet == MAIN for address in each.addresses))
        if not interface:
            return None
        route = f"route replace {STORAGE.address(0).cidr} metric 500 dev {interface.name}"
        if self.layout.storage_routes.pop(host, None):
            self.ip(host, f"{route} via {MAIN.address(10 + SM_HOSTS[0])}")
            return f"host {host} routes to storage through a gateway"
        self.ip(host, route)
        self.layout.storage_routes[host] = interface
        return f"host {host} gets an on-link route to storage, on {interface.name}"

    def change_arp(self):
        host, settings = self.pick_host(), self.pick([(0, 0, 0), (1, 2, 0), (2, 2, 0), (0, 0, 1)])
        self.run("arp_settings", host, *settings)
        return f"host {host} sets arp_ignore, arp_announce and arp_filter to {settings}"

    def set_daemon(self, host, daemon):
        if self.layout.daemons[host]:
            self.run("stop_acm", host)
        if daemon:
            self.run(f"start_{daemon}", host)
        self.layout.daemons[host] = daemon

    def change_daemon(self):
        host = self.pick(HOSTS[1:])
        daemon = self.pick(each for each in ("acm", "stock", None) if each != self.layout.daemons[host])
        self.set_daemon(host, daemon)
        return f"host {host} runs " + {"acm": "ours", "stock": "stock", None: "no daemon"}[daemon]

    def new_sm(self, *renumbering):
        self.sm_host = self.pick(SM_HOSTS)
        self.run("new_sm", self.sm_host, "qos" if self.layout.qos else "plain", *renumbering)
        return f"a new SM on host {self.sm_host}"

    def change_sm(self):
        port = self.pick(port for each in self.changeable() for port in each.ports
                         if port not in self.layout.unplugged)
        self.next_lid += 1
        self.touch(port)
        # With QoS on the daemon leaves librdmacm to the kernel, so most of a run should have it off.
        self.layout.qos = None
        return f"{self.new_sm(port, self.next_lid)}, with QoS off, gives port {port} LID {self.next_lid}"

    def change_qos_off(self):
        if not self.layout.qos:
            return None
        self.layout.qos = None
        return f"{self.new_sm()} has QoS off"

    def change_qos(self):
        qos = self.layout.qos = Qos(*self.random.sample(range(4), 2), self.pick([None, 1, 3]))
        service = [] if qos.service_sl is None else [SERVICE_OF_ROUTE_CLIENT, qos.service_sl]
        self.run("qos_policy", qos.default_sl, f"qos-class: {QOS_CLASS}", qos.class_sl, *service)
        return f"{self.new_sm()} has {qos}"

    def plan(self, count):
        """Yields the first layout, and then `count` changes."""
        before = {}
        for make in [self.start] + [self.change] * count:
            self.commands = []
            description = make()
            self.run("carriers", *(f"{each.host}:{each.name}" for each in self.layout.live()))
            after = self.layout.questions()
            # The kernel follows a move only once its neighbour entry has aged. This saves the wait.
            for host in sorted({each.asker for each in after if before.get(each, after[each]) != after[each]}):
                self.ip(host, "neigh flush all")
            yield Change(description, self.commands, after, self.focus(before, after))
            before = after

    def focus(self, before, after):
        """Some questions whose answers a change affects, filled up with others that have a path."""
        def some(questions, count):
            weights = [3 if question.asker == 0 else 1 for question in questions]
            return self.random.choices(questions, weights, k=count) if questions else []

        changed = [each for each in after if each in before and before[each] != after[each]]
        new = [each for each in after if each not in before and after[each]]
        chosen = some(changed or new, AFFECTED_QUESTIONS)
        return chosen + some([each for each in after if after[each]], QUESTIONS - len(chosen))
