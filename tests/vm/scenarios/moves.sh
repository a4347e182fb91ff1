# shellcheck shell=bash
# An IP address moves between hosts that run our daemon (0 to 2), stock's (3, 4) or none (5, 6).
# guest: hcas=7
# shellcheck source=../checks.sh
. "${0%/*}/../checks.sh"

IP=192.0.2.50
owner=1

is_at() { leads 0 "$1" "$(host_ip 0)" $IP; }
followed() { soon is_at "$1" && answers 0 "$1" $IP; }
# As failover scripts do, the new owner tells its neighbours. An ARP request from the address does that.
announces() {
	host "$1" ip neigh flush dev "ib$1" && host "$1" busybox ping -c 1 -W 1 -I $IP "$(host_ip 0)"
	routes 0 "$1" $IP
}
take() { host "$1" ip address add $IP/24 dev "ib$1" && owner=$1 && soon announces "$1"; }
move() { host $owner ip address delete $IP/24 dev ib$owner && take "$1"; }

must fabric_up
start_pair
must start_acm 2
must start_stock 3
must start_stock 4
must take 1
must eventually is_at 1

runs=('this host' ours ours stock stock 'no daemon' 'no daemon')
for next in 2 5 6 3 4 5 0 3 1; do
	claim="an IP that moves from ${runs[owner]} to ${runs[next]} is followed"
	must move $next
	check "$claim" followed $next
done

must take 2
check "programs follow one that is taken over while its old holder keeps it" answers 0 2 $IP
must host 2 ip address delete $IP/24 dev ib2
must soon announces 1

kill -KILL "${acm_pid[1]}"
unset 'acm_pid[1]'
link_down 1
must take 6
check "an IP that is taken over from a host that died is followed" followed 6
finish
