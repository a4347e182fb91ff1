# shellcheck shell=bash
# The recipes of docs/sites.md that need IPoIB or a second rail, as they stand on that page. Host 0
# has ports 0 and 2.
# guest: hcas=3
# shellcheck source=../checks.sh
. "${0%/*}/../checks.sh"

block() { python3 -B "${FABRIC%/*}/../docs/sites.py" "$@"; }
follow() { host 0 sh -c "$1"; }
rails=$(block 'Several rails' 1) bonds=$(block 'Bonds and addresses that move')

only_hosts 2
must load_bonding
must fabric_up
must add_rail 2 0
must ipoib_up 2 192.0.2.15/24
must start_acm 0
must start_acm 1
check "health warns of two rails in one subnet" eventually prints 'WARNING.*can answer ARP' ctl 0 health
check "  which is no fault of this node" ctl 0 health --node --ports 2
must arp_settings 0 0 0 1
check "  and arp_filter alone does not mend it" prints 'WARNING.*can answer ARP' ctl 0 health
must arp_settings 0 0 0 0
block 'Several rails' >/etc/rails.conf
must host 0 busybox sysctl -p /etc/rails.conf
check "the check of two rails passes" eventually follow "$rails"
link_down 2
check "  and fails with one down" soon prints CRITICAL follow "$rails"
link_up 2
must wait_active 2

must ip_on 0 'address flush dev ib0' 'address flush dev ib2' 'link set ib0 down' 'link set ib2 down' \
	'link add bond0 type bond mode active-backup miimon 100' \
	'link set ib0 master bond0' 'link set ib2 master bond0' \
	"address add $(host_ip 0)/24 dev bond0" 'link set bond0 up'
for port in 2 0; do
	must eventually ip link set bond0 type bond active_slave ib$port
	check "a bond's address is shown on port $port" soon prints "^ *([0-9]+ +)?softib$port " follow "$bonds"
done
check "  and explain follows it" eventually prints 'directly on bond0.*resolved: ' ctl 0 explain "$(host_ip 1)"
finish
