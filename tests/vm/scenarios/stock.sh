# shellcheck shell=bash
# Debian's daemon as a peer, and Debian's provider in our worker.
# shellcheck source=../checks.sh
. "${0%/*}/../checks.sh"

must fabric_up
for protocol in sa acm; do
	must start_stock 1 "route_prot $protocol"
	must start_acm 0 "route_prot $protocol"
	check "route_prot $protocol: we resolve stock" eventually by_all 0 1
	check "  and stock resolves us" eventually by_all 1 0

	retire 0
	must start_acm 0 "route_prot $protocol"
	check "  both, after we restart" eventually both_ways 0 1
	must stop_acm 1
	must start_stock 1 "route_prot $protocol"
	check "  stock resolves us after it restarts" eventually by_all 1 0
	must ctl 0 flush
	check "  and we resolve it" eventually by_all 0 1
	retire 0
	must stop_acm 1
done

must start_acm 1
must start_stock 2
must start_acm 0 "provider_lib_path $STOCK/libdir/ibacm"
must eventually by_gid 0 1
worker=$(worker_pid 0)
check "our worker maps Debian's libibacmp.so" grep -q "/stock/usr/lib/.*/libibacmp.so" "/proc/$worker/maps"
check "  inside the whole sandbox" prints 'no_new_privs,rlimits,seccomp,landlock' ctl 0 status
for form in name ip gid lid; do check "  which resolves by $form" eventually "by_$form" 0 1; done
check "  and asks the SA" by_gid 0 3 sa
check "  and is resolved by our provider" eventually by_all 1 0
check "  and works with stock's daemon" eventually both_ways 0 2
link_down 0
must soon lacks 0 host0
link_up 0
check "  and comes through a flap" eventually by_gid 0 3
check "  and a restart" ctl 0 restart ibacmp
check "  with every form" eventually by_all 0 1
retire 0

echo "host3 $(port_gid 3)
192.0.2.99 $(port_gid 3)" >"${ROOT[0]}/etc/rdma/ibacm_hosts.data"
must start_acm 0 "provider_lib_path $STOCK/libdir/ibacm" 'addr_preload acm_hosts'
check "  and reads its hosts file" eventually by_name 0 3
check "  for IP addresses too" eventually leads 0 3 - 192.0.2.99
finish
