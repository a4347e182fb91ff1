# shellcheck shell=bash
# Several adapters and ports in one host, an Ethernet port, and a provider for each subnet.
# guest: hcas=5
# shellcheck source=../checks.sh
. "${0%/*}/../checks.sh"

SECOND_PREFIX=0xfec0000000000002
# refit ADAPTER HOST CONTROL=VALUE...
refit() {
	local adapter=$1 n=$2 setting
	hca_remove "$adapter" || return
	for setting in "${@:3}"; do control "$adapter" "${setting%=*}" "${setting#*=}"; done
	hca_add "$adapter" "$n"
}
start_second_sm() {
	echo "subnet_prefix $1" >/etc/opensm/second.conf
	OSM_CACHE_DIR=/var/tmp start_sm 3.2 -F /etc/opensm/second.conf
}

must fabric_up
# Host 0 gets two ports, and a second adapter with the same node GUID. Host 1's first is Ethernet.
must refit 0 0 ports=ii
must refit 2 0 shown_serial=0
must refit 1 1 ports=ei
must refit 3 3 ports=ii
must start_second_sm $SECOND_PREFIX
must wait_active 0 0.2 1.2 2 3 3.2
must ipoib_up 0
must ipoib_up 2 203.0.113.12/24
must ipoib_up 3
must ipoib_up 0.2 198.51.100.10/24
must ipoib_up 1.2 198.51.100.11/24

names 0 'host0 softib0 1 default' 'rail0 softib0 2 default' 'host2 softib2 1 default'
must start_acm 0
must start_acm 3
options 1
spawn 1 ibacm -P
acm_pid[1]=$! is_stock[1]=false

check "the first port is served" eventually both_ways 0 3
check "so is another adapter with the same node GUID" soon by_name 2 3
check "  by its GID" by_gid 2 3
check "  and to peers" soon by_name 3 2
check "two local adapters resolve each other" soon by_name 0 2
check "an Ethernet port is passed over" soon prints 'softib1 port 1 is not served' ctl 1 status
check "  and counts in the default names" soon serves 1 'port=2 .*host1-2'
check "the port beside it resolves a second port by name" eventually leads 1.2 0.2 host1 rail0
check "  and the other way by IP" soon leads 0.2 1.2 - 198.51.100.11
check "a GID alone picks the port on its subnet" leads 0.2 3.2 - "gid:$(port_gid 3.2)"

start_client outside
second_path="slid=$(port_lid 0.2) dlid=$(port_lid 1.2)"
must eventually client_says "$second_path" cm 198.51.100.11
control 0 drop_sa -1
check "the kernel is answered on the port that it names" client_says "$second_path" cm 198.51.100.11
control 0 drop_sa 0

must ip address add 192.0.2.60/32 dev ib0
must soon leads 0 3 192.0.2.60 "$(host_ip 3)"
must soon leads 3 0 "$(host_ip 3)" 192.0.2.60
must ip address delete 192.0.2.60/32 dev ib0
must ip address add 192.0.2.60/32 dev ib2
check "an IP that moves between local ports is followed" soon leads 2 3 192.0.2.60 "$(host_ip 3)"
check "  by peers too" soon leads 3 2 "$(host_ip 3)" 192.0.2.60
must hca_remove 2
check "one adapter goes and the other is served" soon both_ways 0 3
retire 0

# The second provider is named by its path, as a vendor's versioned file has to be.
cp "$BUILD/vm/librecorder.so" /usr/lib/librecorder.so.1.0.0
must start_acm 0 "provider /usr/lib/librecorder.so.1.0.0 $SECOND_PREFIX"
check "a provider named by path has its subnet" soon serves 0 'port=2 pkey=0xffff provider=recorder'
check "the default provider has the other" serves 0 'port=1 pkey=0xffff provider=ibacmp'
check "both answer" soon by_gid 0.2 1.2
check "  side by side" soon by_all 0 3

worker=$(worker_pid 0)
before=$(control 0 path_queries)
control 0 drop_sa -1
by_gid 0 4 >/run/waiting &
waiting=$!
must soon count_above 0 path_queries "$before"
control 0 drop_sa 0
check "one provider restarts" ctl 0 restart recorder
check "  while the other's request waits, and is answered" wait $waiting
check "  by the same worker" is "$(worker_pid 0)" "$worker"
check "  and the first answers again" by_gid 0.2 3.2

stop_sm 3.2
must start_second_sm 0xfec0000000000003
check "a new prefix chooses the provider afresh" eventually serves 0 'port=2 pkey=0xffff provider=ibacmp'
check "  and is in the answers" eventually leads 0.2 1.2 - 198.51.100.11
finish
