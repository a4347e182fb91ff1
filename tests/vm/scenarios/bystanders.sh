# shellcheck shell=bash
# The daemon harms nothing around it: IPoIB, the neighbour table, or a peer that runs stock.
# shellcheck source=../checks.sh
. "${0%/*}/../checks.sh"

FLOATING=192.0.2.50

# IPoIB asks for its paths again the moment that a new SM re-registers the port, and keeps what it is
# told until the next such event. The sender's priority puts its question ahead of the daemon's news.
follows_new_lid() {
	local sender
	must eventually pings 0 "$(host_ip 1)"
	must eventually by_gid 0 1
	chrt --fifo 50 route-client stream "$(host_ip 1)" &
	sender=$!
	must renumber 1 "$1"
	kill $sender
	check "IPoIB reaches a busy peer that got LID $1" soon pings 0 "$(host_ip 1)" ||
		ip_on 0 'link set ib0 down' 'link set ib0 up'
}

neighbours() { ip -4 neigh show nud all | wc -l; }
# Eleven programs at once, since each look-up first waits for a daemon that might hold the address.
scan() { printf '10.9.%s.1\n' {129..139} | host 0 xargs -P 11 -I IP route-client scan IP count=100; }
table_was_full() { [ "$(awk 'NR > 1 { print $NF }' /proc/net/stat/arp_cache)" != 00000000 ]; }

must fabric_up
start_pair
for lid in 42 43; do follows_new_lid $lid; done

# ---- The neighbour table. Host 1 answers ARP for 32,768 addresses, in place of a large cluster ----

retire 1
must ip address add 10.9.0.1/16 dev ib0
must ip_on 1 'route add local 10.9.128.0/17 dev lo' 'route add 10.9.0.0/17 dev ib1'
must is "$(</proc/sys/net/ipv4/neigh/default/gc_thresh3)" 1024
# Only on its socket can a program have the daemon look addresses up.
retire 0
must start_acm 0 'librdmacm_socket yes'
must eventually offers 0 1 10.9.128.1
check "1,100 live addresses are looked up" prints 'routes=[1-9]' scan
note "the table has $(neighbours) entries"
check "  and the neighbour table keeps room" test "$(neighbours)" -le 768
check "  and never overflowed" not table_was_full
check "  and a new neighbour can be reached" pings 0 "$(host_ip 2)"
check "  also by librdmacm" routes 0 3 "$(host_ip 3)"
retire 0
must ip_on 0 'address delete 10.9.0.1/16 dev ib0' 'neigh flush dev ib0'

# ---- Stock keeps what it overhears for a day. It first asks for the address after the move ----

must start_stock 0
must start_acm 1
must start_acm 2
must eventually by_name 1 0
must eventually by_name 2 0
must host 1 ip address add $FLOATING/24 dev ib1
must soon serves 1 $FLOATING
settle
must host 1 ip address delete $FLOATING/24 dev ib1
must host 2 ip address add $FLOATING/24 dev ib2
must soon serves 2 $FLOATING
settle
check "stock finds an address that has moved between our hosts, since we announce none" leads 0 2 "$(host_ip 0)" $FLOATING
finish
