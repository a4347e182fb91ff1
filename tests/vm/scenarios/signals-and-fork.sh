# shellcheck shell=bash
# Signals without SA_RESTART, and fork(), change no answer. With one processor the client has to run first,
# or the daemon would have answered before the client could be interrupted.
# guest: hcas=5
# shellcheck source=../checks.sh
. "${0%/*}/../checks.sh"

peers=()
# all_right COUNT COMMAND...
all_right() { prints "^asked=$1 right=$1 .* stuck=0 " host 0 "${@:2}" "${peers[@]}"; }
interrupted() { all_right 600 chrt -f 1 resolver warm=1 count=600 alarm=10000; }
forked() { all_right 300 resolver warm=1 count=60 children=4 connect=1; }

must fabric_up
for n in 1 2 3; do
	peers+=("$(host_ip $n)/$(port_lid $n)")
	spawn $n resolver listen any "$(port_lid $n)"
	must eventually listens $n
	must eventually pings 0 "$(host_ip $n)"
done
check "no daemon: a signal every 10 ms" interrupted
check "  five processes after fork()" forked

must start_acm 0
must eventually by_gid 0 1
check "ours: a signal every 10 ms" adds 0 cm_queries 0 interrupted
check "  five processes after fork()" adds 0 cm_queries 0 forked
finish
