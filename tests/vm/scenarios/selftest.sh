# shellcheck shell=bash
# `ibacmctl selftest` passes on a real kernel, and each of its checks fails for its own fault.
# guest: hcas=3
# shellcheck source=../checks.sh
. "${0%/*}/../checks.sh"

# fails_only HOST CHECKS [PEER]: CHECKS are all that fail, in order.
fails_only() {
	local report status=0
	report=$(ctl "$1" selftest "${@:3}") || status=$?
	echo "$report"
	is $status 7 && is "$(awk '$1 == "FAIL" { print $2 }' <<<"$report" | xargs)" "$2"
}
passes() { prints ' 0 failed, 0 skipped' ctl 0 selftest "$(host_ip 1)"; }
# start_without CAPABILITY
start_without() {
	options 0
	spawn 0 setpriv --bounding-set="-$1" "$BUILD/ibacm" -P 2>>"$OUT/host0/stderr"
	acm_pid[0]=$!
	eventually ctl 0 explain "$(port_lid 1)"
}

must fabric_up
must start_acm 0
must eventually answers 0 1 "$(host_ip 1)"
check "every check passes" soon passes
sed 's/^/      /' <(ctl 0 selftest "$(host_ip 1)")
check "  and the kernel asks the SA nothing meanwhile" adds 0 cm_queries 0 ctl 0 selftest

control 1 drop_probes 1
check "probe fails for a peer that is mute" fails_only 0 probe "$(host_ip 1)"
control 1 drop_probes 0

control 0 drop_tables 1
check "table fails if tables are lost" fails_only 0 table
control 0 drop_tables 0

control 0 drop_sa -1
check "query fails if the SA is silent" fails_only 0 query
control 0 drop_sa 0

must ctl 0 stop ibacmp
check "sandbox fails if no worker runs in it" fails_only 0 sandbox
retire 0

# The puppet does what a destination's name says.
must start_acm 0 "provider $BUILD/providers/libpuppet.so default"
check "  or if it ends the worker" eventually \
	prints 'FAIL +sandbox .*blocked the system call socket' ctl 0 selftest ip-socket
must stop_acm 0

must start_acm 1
check "kernel fails in another network namespace" eventually fails_only 1 kernel

must start_without net_raw
check "qkey fails without CAP_NET_RAW, and with it the probe" fails_only 0 'probe qkey'
retire 0

must start_without net_admin
check "kernel fails if it refuses the daemon's replies" fails_only 0 kernel
finish
