# shellcheck shell=bash
# Hosts with two rails: one IP subnet on both, interfaces that are down, and a bond. Host 0 has ports 0
# and 5, and host 1 has ports 1 and 4. Hosts 2 and 3 run no daemon.
# guest: hcas=6
# shellcheck source=../checks.sh
. "${0%/*}/../checks.sh"

# Both rails answer, and the quicker one wins.
arp_misleads() { ip neigh flush dev ib0 && { routes 0 1 "$(host_ip 4)" || routes 0 4 "$(host_ip 1)"; }; }
both_rails() { by_ip 0 1 && by_ip 0 4; }
programs_get_both_rails() { answers 0 1 "$(host_ip 1)" && answers 0 4 "$(host_ip 4)"; }
after_arp() { ip neigh flush dev ib0 && pings 0 "$(host_ip 1)" && pings 0 "$(host_ip 4)" && "$@"; }
is_at() { leads 0 "$1" - "$2" && answers 0 "$1" "$2"; }
# joins FROM-PORT TO-PORT IP: for ib_acme and for a program alike.
joins() { leads "$1" "$2" - "$3" && answers "$@"; }
bond_uses() { is "$(<"${ROOT[1]}/sys/class/net/bond0/bonding/active_slave")" "ib$1"; }

only_hosts 4
set_partitions 'Default=0x7fff, ipoib : ALL=full;' 'Blue=0x0001, ipoib : ALL=full;'
must load_bonding
must fabric_up
must add_rail 4 1
must add_rail 5 0
must ipoib_up 4
names 0 'host0 softib0 1 default' 'host5 softib5 1 default'
names 1 'host1 softib1 1 default' 'host4 softib4 1 default'
must eventually pings 0 "$(host_ip 4)"

# ---- A peer with two rails in one IP subnet ----

check "with no daemon, ARP leads to the wrong rail" eventually arp_misleads
must start_acm 0
must start_stock 1
must eventually by_name 0 1
must eventually by_name 0 4
check "ib_acme gets the right rail of a peer that runs stock" stays 2 both_rails
check "  also after the kernel's next ARP" after_arp stays 2 both_rails
must stop_acm 1

must start_acm 1
must eventually by_name 1 0
must eventually by_name 4 0
for settings in '0 0 0' '0 0 1' '1 2 0'; do
	# shellcheck disable=SC2086 # three words
	must arp_settings 1 $settings
	must ip neigh flush dev ib0
	must ctl 0 flush
	check "arp_ignore, arp_announce, arp_filter = $settings: each address leads to its rail" soon both_rails
	check "  also after the kernel's next ARP" after_arp stays 2 both_rails
done
check "with arp_ignore, so it does for programs" after_arp programs_get_both_rails
must arp_settings 1 0 0 0
must ip_on 1 'address flush dev ib4' 'link set ib4 down'

# ---- Our own two rails ----

must ipoib_up 5
check "a program that binds to the second rail starts there" \
	soon answers 5 1 "$(host_ip 1)" "from=$(host_ip 5)"
check "one that does not starts where the route does" joins 0 1 "$(host_ip 1)"
must ip route add "$(host_ip 1)" dev ib5 src "$(host_ip 5)"
check "  also when that changes" soon joins 5 1 "$(host_ip 1)"

# Failover scripts leave the address on the interface that they take down.
must ip_on 0 'address flush dev ib5' 'link set ib0 down' "address add $(host_ip 0)/24 dev ib5"
check "an address on two of our ports starts at the one that is up" soon joins 5 1 "$(host_ip 1)"
check "  and peers find it there" soon leads 1 5 - "$(host_ip 0)"
must ip_on 0 'address flush dev ib5' 'link set ib5 down' 'link set ib0 up'
must eventually pings 0 "$(host_ip 1)"

# ---- A peer's address on an interface that is down ----

for n in 0 1 2; do must ipoib_up $n "198.51.100.1$n/24" 8001; done
# goes_down KIND SUFFIX IP
goes_down() {
	must host 1 ip address add "$3/24" dev "ib1$2"
	must eventually is_at 1 "$3"
	must host 1 ip link set "ib1$2" down
	check "an address on a $1 that is down is not served" soon lacks 1 "$3"
	must ip neigh flush dev "ib0$2"
	check "  nor given to a peer whose kernel has forgotten it" soon refused 0 - "$3"
	must host 2 ip address add "$3/24" dev "ib2$2"
	must ip neigh flush dev "ib0$2"
	check "  which finds its new holder" soon is_at 2 "$3"
	check "  and keeps to it" stays 2 is_at 2 "$3"
}
goes_down child .8001 198.51.100.50
goes_down parent '' 192.0.2.50

# ---- A bond ----

must ip_on 1 'link delete ib1.8001' 'address flush dev ib1' \
	'link add bond0 type bond mode active-backup miimon 100' \
	'link set ib1 master bond0' 'link set ib4 master bond0' \
	"address add $(host_ip 1)/24 dev bond0" 'link set bond0 up'
switch_to() { host 1 ip link set bond0 type bond active_slave "ib$1" && bond_uses "$1"; }
must eventually switch_to 1
check "a bond's address leads to the active port" soon joins 0 1 "$(host_ip 1)"
check "  and is a source there, also for a peer with no daemon" soon leads 1 3 - "$(host_ip 3)"
must eventually _has_carrier 1 ib4
link_down 1
must eventually bond_uses 4
check "after a failover it leads to the other port" soon joins 0 4 "$(host_ip 1)"
check "  and is a source there" soon leads 4 3 - "$(host_ip 3)"
link_up 1
must eventually switch_to 1
check "so too when the administrator switches back" soon joins 0 1 "$(host_ip 1)"
check "  as a source" soon leads 1 3 - "$(host_ip 3)"
finish
