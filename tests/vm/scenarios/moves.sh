# shellcheck shell=bash
# An IP address moves between hosts that run our daemon (0 to 2), stock's (3, 4) or none (5, 6).
# guest: hcas=7
# shellcheck source=../checks.sh
. "${0%/*}/../checks.sh"

IP=192.0.2.50
owner=1

is_at() { leads 0 "$1" "$(host_ip 0)" $IP; }
# Well within the 30 s after which any entry in use is checked anyway.
followed() { wait_for 15 is_at "$1"; }
take() { host "$1" ip address add $IP/24 dev "ib$1" && owner=$1; }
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
	must stays 2 is_at $next
done

kill -KILL "${acm_pid[1]}"
unset 'acm_pid[1]'
link_down 1
must take 6
check "so is one that is taken over from a host that died" followed 6
finish
