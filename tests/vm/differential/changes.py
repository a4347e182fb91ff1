"""Random changes to a Layout, as commands for scenarios/differential.sh, and the questions to ask."""
import random
import shlex
from collections import namedtuple

from layout import (ASKER, DEFAULT, FLOATING, FULL, HOSTS, IPV6, LIMITED, MAIN, QOS_CLASS, SM_HOSTS, STORAGE,
                    TENANTS, Interface, Layout, Qos, rails)

AFFECTED_QUESTIONS, QUESTIONS = 4, 6
FIRST_NEW_LID = 100
SERVICES_OF_CONNECTOR = "service-id: 0x0000000001061c06-0x0000000001061c07"
# The seconds for which the daemon may serve what was true before: where a port is, and a path's SL.
PORT_PROMISE, QOS_PROMISE = 1, 5

# `truths` has every question that can be asked after the change; `focus` has those that it is tried with.
# `hides_qos`: the policy has changed since the hosts last heard from an SM. `is_paced`: it just did.
Change = namedtuple("Change", "description commands truths focus hides_qos is_paced")


class Planner:
    """Each change_ method alters the layout and says what it did, or returns None if it cannot."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.layout = Layout()
        self.commands = []
        self.sm_host = SM_HOSTS[-1]
        self.next_lid = FIRST_NEW_LID
        self.deck = []
        self.hides_qos = self.is_paced = False

    def run(self, *words):
        self.commands.append("must " + shlex.join(map(str, words)))

    def ip(self, host, *commands):
        self.run("ip_on", host, *commands)

    def pick(self, choices):
        choices = list(choices)
        return self.random.choice(choices) if choices else None

    def pick_host(self):
        """The host that asks gets a double share."""
        return self.pick([ASKER, *HOSTS])

    def changeable(self):
        return [interface for interface in self.layout.interfaces if interface.host in HOSTS]

    def start(self):
        for host in SM_HOSTS:
            self.layout.interfaces.append(Interface(host, f"ib{host}", (host,), [MAIN.address(10 + host)]))
        self.layout.daemons[ASKER] = "acm"  # from the start, and never restarted
        for host, daemon in zip(HOSTS[1:], self.random.sample(["acm", "stock", None], 3)):
            self.set_daemon(host, daemon)
        said = [self.change_sm(has_qos=True)] + [self.change_rails(host) for host in HOSTS]
        said += [self.change_child(host, min(TENANTS)) for host in HOSTS[:2]]
        said += [self.change_child() for _ in range(3)] + [self.change_address() for _ in range(4)]
        return "; ".join(filter(None, said))

    def change(self):
        """Deals from a deck, so that a short run has every kind too."""
        while True:
            if not self.deck:
                self.deck = [self.change_address, self.change_membership] * 2 + [
                    self.change_state, self.change_rails, self.change_lids_quietly,
                    self.change_takeover, self.change_child, self.change_cable, self.change_bond,
                    self.change_route, self.change_arp, self.change_daemon, self.change_sm,
                    self.change_qos_quietly]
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

    def change_child(self, host=None, pkey=None):
        if host is None:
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
        host = ASKER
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

    def change_membership(self):
        """Only the ports whose own P_Key tables change are told."""
        host, pkey = self.pick_host(), self.pick([*TENANTS, min(TENANTS)])
        memberships = self.layout.memberships
        new = memberships[host, pkey] = self.pick(
            each for each in (FULL, FULL, LIMITED, LIMITED, None) if each != memberships[host, pkey])
        self.run("set_tenants", *(f"{each:#x}:" + ",".join(
            f"{port}={memberships[member, each]}" for member in HOSTS if memberships[member, each]
            for port in rails(member)) for each in TENANTS))
        for port in set(rails(host)) - self.layout.unplugged:
            self.run("eventually", "is_member", port, f"{pkey:#x}", new or "outside")
        return f"host {host} becomes {new or 'no'} member of {pkey:#x}"

    def plugged_ports(self, hosts):
        return [port for host in hosts for port in rails(host) if port not in self.layout.unplugged]

    def write_policy(self):
        """Each rule has an SL of its own, and none has the one that it had."""
        old = new = self.layout.qos
        while old and any(a == b for a, b in zip(old, new)) or not new:
            new = Qos(*self.random.sample(range(6), 4))
            new = new._replace(**dict.fromkeys(self.pick([[], [], ["class_0"], ["service"]])))
        self.layout.qos = new
        conditions = f"qos-class: {QOS_CLASS}", "qos-class: 0", SERVICES_OF_CONNECTOR
        self.run("qos_policy", new.default, *(word for rule in zip(conditions, new) if rule[1] is not None
                                              for word in rule))

    def restart_sm(self, manner, *renumbering):
        command = ["new_sm", self.sm_host, manner, "qos" if self.layout.qos else "plain", *renumbering]
        self.run(*(["unnoticed"] if manner == "quietly" else []), *command)

    def change_sm(self, has_qos=None):
        """A new SM tells every port to register again."""
        port = self.pick(self.plugged_ports(HOSTS))
        self.sm_host = self.pick(SM_HOSTS)
        self.next_lid += 1
        self.touch(port)
        self.hides_qos = False
        if has_qos or self.random.random() < 0.6:
            self.write_policy()
        else:
            self.layout.qos = None
        self.restart_sm("loudly", f"{port}={self.next_lid}")
        return f"a new SM on host {self.sm_host}, with {self.layout.qos}, gives port {port} LID {self.next_lid}"

    def change_lids_quietly(self):
        """So that a path that is stale leads to a live port, but not to the right one."""
        first, second = self.random.sample(self.plugged_ports(HOSTS[1:]), 2)
        self.touch(first)
        self.touch(second)
        self.restart_sm("quietly", f"{first}=@{second}", f"{second}=@{first}")
        return f"ports {first} and {second} swap LIDs, and nobody else is told"

    def change_qos_quietly(self):
        had_qos = self.layout.qos
        self.write_policy()
        if had_qos:
            self.run("unnoticed", "reload_sm")
        else:
            self.restart_sm("quietly")
        self.hides_qos = self.is_paced = True
        return f"the SM changes from {had_qos} to {self.layout.qos}, and nobody is told"

    def plan(self, count):
        """Yields the first layout, and then `count` changes."""
        before = {}
        for make in [self.start] + [self.change] * count:
            self.commands, self.is_paced = [], False
            description = make()
            self.run("carriers", *(f"{each.host}:{each.name}" for each in self.layout.live()))
            after = self.layout.questions()
            # The kernel follows a move only once its neighbour entry has aged. This saves the wait.
            # An address that has only vanished keeps its entry, so that its path is asked for.
            if any(truth and before.get(each) != truth for each, truth in after.items()):
                self.ip(ASKER, "neigh flush all")
            self.run("settle", QOS_PROMISE if self.is_paced else PORT_PROMISE)
            yield Change(description, self.commands, after, self.focus(before, after), self.hides_qos,
                         self.is_paced)
            before = after

    def focus(self, before, after):
        """Some questions whose answers a change affects, filled up with others that have a path."""
        def weight(question):
            """There are many questions by GID, and the asker's own ports teach little."""
            is_own = after[question] and after[question].ports[0] in rails(ASKER)
            return 1 if is_own or "pkey=" in question else 3

        def some(questions, count):
            weights = [weight(question) for question in questions]
            return self.random.choices(questions, weights, k=count) if questions else []

        changed = [each for each in after if each in before and before[each] != after[each]]
        new = [each for each in after if each not in before and after[each]]
        chosen = some(changed or new, AFFECTED_QUESTIONS)
        return chosen + some([each for each in after if after[each]], QUESTIONS - len(chosen))
