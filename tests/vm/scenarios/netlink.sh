# shellcheck shell=bash
# A netlink message counts only if it comes from the kernel.
# shellcheck source=../checks.sh
. "${0%/*}/../checks.sh"

# netlink_ports PROTOCOL: the port ids of the daemon's sockets.
netlink_ports() {
	local files
	files=$(ls -l "/proc/${acm_pid[0]}/fd") &&
		awk -v protocol="$1" -v files="$files" \
			'$2 == protocol && $3 && index(files, "socket:[" $NF "]") { print $3 }' /proc/net/netlink | grep .
}
# forged PROTOCOL KIND ARGUMENT...: to each of them, as root.
forged() {
	local port ports
	ports=$(netlink_ports "$1") || return
	for port in $ports; do forge "$port" "${@:2}" || return; done
}
user_is_stopped() {
	prints 'not permitted' setpriv --reuid 1234 --regid 1234 --clear-groups \
		/run/forge "$(netlink_ports "$1" | head -n 1)" "${@:2}"
}
kernel_asked() { is "$(kernel_requests 0)" "$1"; }
NETLINK_ROUTE=0 NETLINK_RDMA=20
cp "$BUILD/vm/bin/forge" /run

must fabric_up
must start_acm 0
IB0=$(</sys/class/net/ib0/ifindex)
must host 2 ip address add 203.0.113.12/24 dev ib2
must host 2 ip route add default dev ib2
must eventually by_ip 0 1
settle
check "the kernel delivers no path query from an ordinary user" \
	user_is_stopped $NETLINK_RDMA path softib0 "$(port_gid 2)"
check "  nor a route" user_is_stopped $NETLINK_ROUTE route "$IB0" 203.0.113.12

before=$(kernel_requests 0)
must forged $NETLINK_RDMA path softib0 "$(port_gid 2)"
must forged $NETLINK_ROUTE address "$IB0" 192.0.2.70
must forged $NETLINK_ROUTE route "$IB0" 203.0.113.12
check "a path query that root forges is not taken up" stays 1 kernel_asked "$before"
check "a forged address is not served" lacks 0 192.0.2.70
check "a forged route is not followed" refused 0 - 203.0.113.12
# The daemon takes an interest in a neighbour only while it searches for the address.
forged_neighbour_fails() {
	refused 0 - 192.0.2.71 nodelay &&
		forged $NETLINK_ROUTE neighbour "$IB0" 192.0.2.71 "$(port_gid 2)" && refused 0 - 192.0.2.71
}
check "a forged neighbour is not believed" stays 2 forged_neighbour_fails
check "  and real ones still are" soon by_ip 0 2
check "  each for its own address" soon by_ip 0 3
finish
