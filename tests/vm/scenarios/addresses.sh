# shellcheck shell=bash
# IP addresses that come and go.
# shellcheck source=../checks.sh
. "${0%/*}/../checks.sh"

address_count() { endpoints 0 | tr ' ' '\n' | grep -c "^$1"; }
has_addresses() { is "$(address_count "$1")" "$2"; }
# many add|delete PREFIX COUNT
many() {
	local i
	for ((i = 0; i < $3; i++)); do
		echo "address $1 $2$((i / 250)).$((i % 250 + 1))/32 dev ib0"
	done | ip -batch -
}
netlink_drops() { awk '$2 == 0 && $4 != "00000000" { n += $9 } END { print n + 0 }' /proc/net/netlink; }

set_partitions 'Default=0x7fff, ipoib : ALL=full;' 'Blue=0x0001, ipoib : ALL=full;'
must fabric_up
start_pair

must ip address add 192.0.2.100/24 dev ib0
check "a new IPv4 address is served" soon leads 0 1 192.0.2.100 "$(host_ip 1)"
check "  and peers find it" soon leads 1 0 - 192.0.2.100
must ip address add 192.0.2.101/24 dev ib0 label ib0:1
check "so is an alias" soon leads 0 1 192.0.2.101 "$(host_ip 1)"
must ip address add 2001:db8::10/64 dev ib0
must host 1 ip address add 2001:db8::11/64 dev ib1
check "so is an IPv6 address" soon leads 0 1 2001:db8::10 2001:db8::11
check "  which is picked as a source" soon leads 0 1 - 2001:db8::11

must ip address delete 192.0.2.101/24 dev ib0
must ip address delete 2001:db8::10/64 dev ib0
check "a removed alias is no source" soon refused_with 7 0 192.0.2.101 "$(host_ip 1)"
check "nor is a removed IPv6 address" soon refused_with 7 0 2001:db8::10 2001:db8::11

# Host 1 holds this address already, so duplicate address detection refuses it to host 0.
must ip address add 2001:db8::11/64 dev ib0
must soon prints dadfailed ip address show dev ib0
must busybox sysctl -w net.ipv6.conf.ib0.dad_transmits=1000
must ip address add 2001:db8::77/64 dev ib0
must ip address add 2001:db8::78/64 dev ib0 nodad
must soon serves 0 2001:db8::78
check "an IPv6 address that is still tentative is not served" lacks 0 2001:db8::77
check "nor is one that turned out to be another host's" lacks 0 2001:db8::11
check "  which still leads to that host" soon leads 0 1 2001:db8::78 2001:db8::11

must ipoib_up 1 198.51.100.11/24 8001
echo 0x8001 >/sys/class/net/ib0/create_child
must ip link set ib0.8001 up
must ip address add 198.51.100.10/24 dev ib0.8001
must ip address add 2001:db8:1::10/64 dev ib0.8001 nodad
check "a child's IPv4 address is in its partition" eventually prints pkey=0x8001 answer 0 - 198.51.100.11
check "so is its IPv6 address" soon serves 0 'pkey=0x8001 [^=]*=[^=]*2001:db8:1::10'
must ip address delete 192.0.2.100/24 dev ib0
must ip address add 192.0.2.100/32 dev ib0.8001
check "an address that moves to a child changes partition" \
	soon prints pkey=0x8001 answer 0 192.0.2.100 198.51.100.11
must ip link set ib0.8001 down
must ip link set ib0.8001 name renamed up
check "a renamed interface is still served" soon prints pkey=0x8001 answer 0 - 198.51.100.11
must ip link delete renamed
check "a deleted one is not" soon lacks 0 198.51.100.10

must many add 10.1. 500
check "500 addresses on one endpoint are served" eventually has_addresses '10\.1\.' 500
check "  the last as a source" leads 0 1 10.1.1.250 "$(host_ip 1)"
check "  and to peers" soon leads 1 0 "$(host_ip 1)" 10.1.1.250

# More changes than the socket holds, while the daemon is not reading.
kill -STOP "${acm_pid[0]}"
for _ in {1..20}; do
	many add 10.2. 500 && many delete 10.2. 500
	[ "$(netlink_drops)" = 0 ] || break
done
check "the daemon's netlink socket overruns" test "$(netlink_drops)" -gt 0
must many delete 10.1. 490
must ip address add 192.0.2.200/24 dev ib0
kill -CONT "${acm_pid[0]}"
check "an address added during the overrun is served" eventually leads 0 1 192.0.2.200 "$(host_ip 1)"
check "those removed during it are gone" soon has_addresses '10\.' 10
finish
