# shellcheck shell=bash
# The calls that a provider sees as ports change. providers/recorder.c aborts unless they nest.
# shellcheck source=../checks.sh
. "${0%/*}/../checks.sh"

# Values of enum ib_event_type.
PORT_ACTIVE=9 PORT_ERR=10 LID_CHANGE=11 PKEY_CHANGE=12 REREGISTER=17 GID_CHANGE=18

mark() { marked=$(log_of 0) && marked=${#marked}; }
calls() {
	local log line all=
	log=$(log_of 0)
	while read -r line; do
		[[ $line != *"call: "* ]] || all+="${line#*call: }; "
	done <<<"${log:marked}"
	echo "${all//softib0/D}"
}
# calls_are CALL...: since the mark, re-registration apart.
calls_are() {
	local seen wanted=
	seen=$(calls)
	[ $# = 0 ] || printf -v wanted '%s; ' "$@"
	is "${seen//reregister D\/1; /}" "$wanted"
}

OPEN_ENDPOINT=('open_endpoint D/1/ffff' 'add_address D/1/ffff/host0')
CLOSE_ENDPOINT=('remove_address D/1/ffff/host0' 'close_endpoint D/1/ffff')
OPEN=('open_device D' 'open_port D/1' "${OPEN_ENDPOINT[@]}")
CLOSE=("${CLOSE_ENDPOINT[@]}" 'close_port D/1' 'close_device D')
REOPEN=("${CLOSE_ENDPOINT[@]}" 'close_port D/1' 'open_port D/1' "${OPEN_ENDPOINT[@]}")

set_partitions 'Default=0x7fff, ipoib : ALL=full;'
must create_hosts
names 0 'host0 softib0 1 0xffff'
marked=0
must start_acm 0 "provider $BUILD/vm/librecorder.so default"
check "nothing opens before the port is active" stays 1 calls_are
for event in $REREGISTER $LID_CHANGE $PKEY_CHANGE $GID_CHANGE $PORT_ACTIVE $PORT_ERR; do
	control 0 event "$event"
done
check "  whatever events come" stays 1 calls_are

must start_sm "$SM_HOST"
check "an active port opens from the device down" soon calls_are "${OPEN[@]}"
check "  and is served" soon by_gid 0 1

mark
control 0 event $REREGISTER
check "CLIENT_REREGISTER reaches the provider" soon prints '^reregister D/1; $' calls

mark
link_down 0
check "a port that goes down closes from the address up" soon calls_are "${CLOSE[@]}"
check "  and is not served" refused 0 - "lid:$(port_lid 1)"
mark
control 0 event $REREGISTER
control 0 event $LID_CHANGE
check "events on a port that is down change nothing" stays 1 calls_are
link_up 0
check "it opens when it is back" eventually calls_are "${OPEN[@]}"

mark
kill -STOP "${acm_pid[0]}"
link_down 0
link_up 0
must wait_active 0
kill -CONT "${acm_pid[0]}"
check "a flap that the daemon slept through reopens the port" soon calls_are "${REOPEN[@]}"

mark
must renumber 0 40
check "a new LID reopens the port" soon calls_are "${REOPEN[@]}"
check "  and is in the answers" soon by_gid 0 1

mark
control 0 pkeys '0 8002 0 ffff'
check "a P_Key change reopens the port" soon calls_are "${REOPEN[@]}"
check "  with the SA's P_Key found at its new index" soon by_gid 0 2

mark
must ip link add link ib0 name blue type ipoib pkey 0x8002
check "a partition with no address has no endpoint" stays 1 calls_are
must ip address add 198.51.100.1/24 dev blue
must ip link set blue addrgenmode none
must ip link set blue up
check "its first address opens it" soon calls_are 'open_endpoint D/1/8002' \
	'add_address D/1/8002/198.51.100.1'
mark
must ip link delete blue
check "its addresses go with its interface" soon prints 'remove_address D/1/8002/198.51.100.1' calls

# A second port, on the second subnet.
must hca_remove 0
must hca_remove 2
control 0 ports ii
control 2 ports ii
names 0 'host0 softib0 1 0xffff' 'second softib0 2 0xffff'
must ctl 0 reload
must hca_add 0
must hca_add 2
must start_sm 2.2
must eventually by_gid 0 1
check "a second port is served" eventually by_gid 0.2 2.2
mark
link_down 0
check "the device stays open while it has a port" soon calls_are "${CLOSE[@]::3}"
check "  which is still served" by_gid 0.2 2.2
mark
link_down 0.2
check "it closes with the last" soon calls_are 'remove_address D/2/ffff/second' \
	'close_endpoint D/2/ffff' 'close_port D/2' 'close_device D'
finish
