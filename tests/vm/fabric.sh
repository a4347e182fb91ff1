# shellcheck shell=bash
# Hosts, subnet managers, IPoIB and faults, for a script in a guest that has loaded softib:
#
#	. "$FABRIC"
#	fabric_up
#
# Host N is named hostN and has its own /run, /etc/rdma and /var/log (kept as $OUT/hostN). At first
# it sees only the adapter softibN and its IPoIB interface ibN. A PORT is an adapter's number, with
# ".2" added for its second port, whose interface is ibNb.
#
# Host 0 is in the initial network namespace. The kernel sends its RDMA_NL_LS path queries nowhere
# else, so a daemon on host 0 gets those of every adapter.

SLOTS=/sys/devices/platform/softib
if [ ! -d $SLOTS.0 ]; then
	echo "fabric.sh: this is not a guest with softib loaded" >&2
	exit 1
fi

# The emulator translates a library again for each address that it is loaded at.
echo 0 >/proc/sys/kernel/randomize_va_space

_slots=("$SLOTS".*)
mapfile -t HOSTS < <(seq 0 $((${#_slots[@]} - 1)))
SM_HOST=${HOSTS[-1]}
PARTITIONS=/etc/opensm/partitions.conf
SM_OPTIONS=/var/cache/opensm/options.conf
declare -a _holder HOST_OF
declare -A sm_pid=()
_sm_starts=0

# Starting a program is slow under emulation, so sleep by reading from a pipe that stays empty.
exec {_silence}<> <(:)
pause() { read -r -t "$1" -u "$_silence" || true; }

# The time since boot in NOW_MS. Unlike $SECONDS, it ignores steps of the wall clock.
read_clock() {
	local uptime
	read -r uptime _ </proc/uptime
	NOW_MS=$((10#${uptime/./} * 10))
}

# wait_for SECONDS COMMAND...: retries until it succeeds.
wait_for() {
	read_clock
	local deadline=$((NOW_MS + $1 * 1000))
	shift
	until "$@"; do
		read_clock
		if [ $NOW_MS -ge $deadline ]; then
			echo "gave up waiting for: $*" >&2
			return 1
		fi
		pause 0.1
	done
}

# ---- Hosts ----

# host N COMMAND...
host() { nsenter -t "${_holder[$1]}" --mount --net --uts --wd=. "${@:2}"; }

# spawn N COMMAND...: the same in the background; $! is the command's own pid.
spawn() { nsenter -t "${_holder[$1]}" --mount --net --uts --wd=. "${@:2}" & }

# host_path N PATH: how to reach that host's PATH from outside it. ${ROOT[N]}PATH is the same.
declare -a ROOT
host_path() { echo "${ROOT[$1]}$2"; }

_create_host() {
	local n=$1 net=(--net)
	[ "$n" != 0 ] || net=()
	unshare --mount --uts "${net[@]}" busybox sh -ec "
		hostname host$n
		[ $n = 0 ] || mount -t sysfs sysfs /sys
		mount -t tmpfs -o mode=755 tmpfs /etc/rdma
		mkdir -p $OUT/host$n
		mount -o bind $OUT/host$n /var/log
		mount -t tmpfs -o mode=755 tmpfs /run
		ip link set lo up
		: >/run/host-ready
		exec sleep 1000000" &
	_holder[n]=$!
	HOST_OF[n]=0
	ROOT[n]=/proc/$!/root
	disown
	wait_for 60 test -e "${ROOT[n]}/run/host-ready"
}

create_hosts() {
	local n
	mkdir -p /etc/rdma /var/cache/opensm
	printf '%s\n' 'sa_db_dump TRUE' 'dump_files_dir /var/cache/opensm' >$SM_OPTIONS
	printf '%s\n' "$(<$SM_OPTIONS)" 'no_clients_rereg TRUE' >$SM_OPTIONS.quiet
	for n in "${HOSTS[@]}"; do
		_create_host "$n" || return
		[ "$n" = 0 ] || { hca_remove "$n" && hca_add "$n"; } || return
	done
}

# ---- Adapters and ports ----

# control ADAPTER NAME [VALUE]: reads or writes one of the files that softib/controls.c lists.
control() {
	if [ $# = 3 ]; then echo "$3" >"$SLOTS.$1/$2"; else echo "$(<"$SLOTS.$1/$2")"; fi
}

hca_remove() { control "$1" present 0; }

# hca_add ADAPTER [HOST]. IPoIB always creates its interfaces in the initial namespace.
hca_add() {
	local n=${2:-$1} interface name
	HOST_OF[$1]=$n
	host "$n" busybox sh -c "echo 1 >$SLOTS.$1/present" || return
	for interface in "$SLOTS.$1"/net/*; do
		[ -e "$interface" ] || continue
		name=ib$1
		[ "$(<"$interface/dev_port")" = 0 ] || name+=b
		ip link set "${interface##*/}" netns "${_holder[n]}" name "$name" || return
	done
}

# add_rail ADAPTER HOST: gives the host one more adapter.
add_rail() { hca_remove "$1" && hca_add "$1" "$2" && wait_active "$1"; }

# _read_port PORT FILE, into REPLY.
_read_port() {
	local adapter=${1%.2} number=1 device
	[ "$adapter" = "$1" ] || number=2
	device=("${ROOT[HOST_OF[adapter]]}$SLOTS.$adapter"/infiniband/*)
	read -r <"${device[0]}/ports/$number/$2"
}

port_gid() { _read_port "$1" gids/0 && echo "$REPLY"; }
port_guid() { _read_port "$1" gids/0 && REPLY=${REPLY//:/} && echo "0x${REPLY:16}"; }
port_lid() { _read_port "$1" lid && echo $((REPLY)); }
port_sm_lid() { _read_port "$1" sm_lid && echo $((REPLY)); }
port_is_active() { _read_port "$1" state && [ "$REPLY" = "4: ACTIVE" ]; }

# port_has_pkey PORT PKEY, as in 0x8001.
port_has_pkey() {
	local i
	for i in {0..7}; do
		_read_port "$1" "pkeys/$i" && [ "$REPLY" = "$2" ] && return
	done
	return 1
}

# wait_active PORT...
wait_active() {
	local port
	for port; do wait_for 90 port_is_active "$port" || return; done
}

_set_link() { if [[ $1 = *.2 ]]; then control "${1%.2}" link2 "$2"; else control "$1" link "$2"; fi; }
link_down() { _set_link "$1" 0; }
link_up() { _set_link "$1" 1; }

# ---- Subnet managers; all share $PARTITIONS and the GUID-to-LID file ----

_sm_settled() { [ -e "$1" ] && [[ $(<"$1") =~ SUBNET\ UP|Entering\ STANDBY ]]; }

# start_sm PORT [OPENSM-OPTION...]: returns once it has swept the subnet or stands by.
start_sm() {
	local n=${HOST_OF[${1%.2}]} name=opensm-$1-$((++_sm_starts)).log
	LD_LIBRARY_PATH=$STOCK/libdir spawn "$n" "$STOCK/usr/sbin/opensm" -g "$(port_guid "$1")" \
		-f "/var/log/$name" -d2 -F $SM_OPTIONS -P "$PARTITIONS" "${@:2}" >/dev/null
	sm_pid[$1]=$! _sm_log=$OUT/host$n/$name
	wait_for 90 _sm_settled "$_sm_log"
}

# An SM that is started with these takes the groups over from the last one, and tells no port that it is new.
# shellcheck disable=SC2034 # for scenarios
QUIETLY=(-F "$SM_OPTIONS.quiet" --sadb_file /var/cache/opensm/opensm-sa.dump)

# stop_sm PORT [SIGNAL]. OpenSM sometimes hangs at its exit.
stop_sm() {
	kill -"${2:-TERM}" "${sm_pid[$1]}"
	wait_for 60 test ! -e "/proc/${sm_pid[$1]}/exe" || kill -KILL "${sm_pid[$1]}"
	wait "${sm_pid[$1]}" 2>/dev/null
	unset "sm_pid[$1]"
}

# sweep: has every SM look at its subnet now.
sweep() { [ ${#sm_pid[@]} = 0 ] || kill -HUP "${sm_pid[@]}"; }

_sweeps() { grep -c 'SUBNET UP' "$_sm_log"; }
_has_swept() { [ "$(_sweeps)" -gt "$1" ]; }

# reload_sm: the same, and returns once the newest SM has read its files and swept.
reload_sm() {
	local before
	before=$(_sweeps)
	sweep && wait_for 90 _has_swept "$before"
}

# set_partitions LINE...: replaces the partitions and has running SMs reload them.
set_partitions() {
	[ -d "${PARTITIONS%/*}" ] || mkdir -p "${PARTITIONS%/*}"
	printf '%s\n' "$@" >"$PARTITIONS"
	sweep
}

# restart_sm [OPENSM-OPTION...]
restart_sm() {
	stop_sm "$SM_HOST"
	start_sm "$SM_HOST" "$@"
}

# qos_policy DEFAULT-SL [CONDITION SL]...: for an SM that is started with "${WITH_QOS[@]}". The first
# condition that matches, such as 'qos-class: 8', picks the SL.
WITH_QOS=(--qos --qos_policy_file /etc/opensm/policy.conf)
# shellcheck disable=SC2034 # for scenarios
SERVICE_OF_ROUTE_CLIENT='service-id: 0x0000000001111c06'
qos_policy() {
	local levels=(qos-level 'name: DEFAULT' "sl: $1" end-qos-level) rules=()
	shift
	while [ $# != 0 ]; do
		levels+=(qos-level "name: level$#" "sl: $2" end-qos-level)
		rules+=(qos-match-rule "$1" "qos-level-name: level$#" end-qos-match-rule)
		shift 2
	done
	printf '%s\n' qos-levels "${levels[@]}" end-qos-levels \
		qos-match-rules "${rules[@]}" end-qos-match-rules >"${WITH_QOS[2]}"
}

# assign_lid PORT LID. OpenSM reads this at start and rewrites it at exit, so call it between
# stop_sm and start_sm.
assign_lid() {
	local file=/var/cache/opensm/guid2lid guid
	guid=$(port_guid "$1")
	sed -i "/^$guid /d" "$file"
	printf '\n%s 0x%04x 0x%04x\n\n' "$guid" "$2" "$2" >>"$file"
}

# ---- IPoIB ----

host_ip() { echo "192.0.2.$((10 + $1))"; }

_has_carrier() { [ "$(<"${ROOT[$1]}/sys/class/net/$2/carrier")" = 1 ]; }

# ipoib_up PORT [ADDRESS/PREFIX [PKEY]]: with a PKEY such as 8001, on a new child, ibN.PKEY.
ipoib_up() {
	local adapter=${1%.2} parent=ib${1/%.2/b}
	local n=${HOST_OF[adapter]} address=${2:-$(host_ip "$adapter")/24} interface=$parent${3:+.$3}
	host "$n" ip -batch - <<-END && wait_for 90 _has_carrier "$n" "$interface"
		${3:+link add link $parent name $interface type ipoib pkey 0x$3}
		address add $address dev $interface
		link set $interface up
	END
}

# link_local N INTERFACE: its IPv6 link-local address, once that can be used.
link_local() {
	[[ $(host "$1" ip -6 address show dev "$2" -tentative scope link) =~ inet6\ ([^/]+) ]] &&
		echo "${BASH_REMATCH[1]}"
}

# arp_settings N IGNORE ANNOUNCE FILTER
arp_settings() { host "$1" busybox sysctl -w net.ipv4.conf.all.arp_{ignore="$2",announce="$3",filter="$4"}; }

load_bonding() {
	modprobe -C /dev/null -d "$BUILD/vm/kernel/tree" bonding max_bonds=0
}

# only_hosts COUNT, before fabric_up: leaves the other adapters for add_rail.
only_hosts() { HOSTS=("${HOSTS[@]:0:$1}") SM_HOST=$(($1 - 1)); }

# Hosts, OpenSM on the last of them, every port active, IPoIB everywhere.
fabric_up() {
	local n
	[ -e "$PARTITIONS" ] || set_partitions 'Default=0x7fff, ipoib : ALL=full;'
	create_hosts && start_sm "$SM_HOST" && wait_active "${HOSTS[@]}" || return
	for n in "${HOSTS[@]}"; do ipoib_up "$n" || return; done
}
