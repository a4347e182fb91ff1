# shellcheck shell=bash
# What every scenario begins with: checks, daemons, and questions to them. A scenario ends with
# `finish`. Checks wait for conditions, and their limits are far above the usual times.
set -u
# shellcheck source=fabric.sh
. "$FABRIC"
PATH=$BUILD:$BUILD/vm/bin:$PATH
WORKER_UID=971 BROKER_UID=972
declare -a acm_pid is_stock
sed -i -E '/^ibacm(-broker)?:/d' /etc/passwd /etc/group
echo "ibacm:x:$WORKER_UID:$WORKER_UID::/:/usr/sbin/nologin" >>/etc/passwd
echo "ibacm:x:$WORKER_UID:" >>/etc/group
echo "ibacm-broker:x:$BROKER_UID:$BROKER_UID::/:/usr/sbin/nologin" >>/etc/passwd
echo "ibacm-broker:x:$BROKER_UID:" >>/etc/group

# Stock cuts long lines of its options, and the checkout's path can be any length.
STOCK_PROVIDERS=/usr/lib/stock-providers
ln -s "$STOCK/libdir/ibacm" $STOCK_PROVIDERS

# ---- Checks ----

_show_output() { uniq /run/check | tail -n 12 | sed 's/^/        /' >>"$OUT/output"; }
trap '[ -e "$OUT/finished" ] || _show_output' EXIT

# check CLAIM COMMAND...: the command's output is shown if it fails.
check() {
	local status=0 start
	read_clock
	start=$NOW_MS
	"${@:2}" >/run/check 2>&1 || status=$?
	read_clock
	if [ $status = 0 ]; then
		echo "ok    $1 ($((NOW_MS - start)) ms)"
	else
		echo "FAIL  $1 (line ${BASH_LINENO[-2]}, at $NOW_MS ms)"
		_show_output
	fi
	return $status
}

# must COMMAND...: a step that the rest depends on.
must() {
	"$@" >/run/check 2>&1 && return
	echo "FAIL  line ${BASH_LINENO[-2]}: $*"
	exit 1
}

note() { echo "      $*"; }
not() { ! "$@"; }
soon() { wait_for 20 "$@"; }
eventually() { wait_for 90 "$@"; }
is() { [ "$1" = "$2" ] || { echo "got '$1', not '$2'" && false; }; }
matches() { [[ $1 =~ $2 ]] || { echo "'$2' is not in: $1" && false; }; }

# prints PATTERN COMMAND...
prints() { matches "$("${@:2}" 2>&1)" "$1"; }

# stays SECONDS COMMAND...: it succeeds at every try. For showing that something does not happen.
stays() {
	read_clock
	local end=$((NOW_MS + $1 * 1000))
	while "${@:2}"; do
		read_clock
		[ $NOW_MS -lt $end ] || return 0
		pause 0.2
	done
	return 1
}

# settle [SECONDS]: lets the daemons have the time in which they promise to follow a change (2 s), asking
# them nothing.
# Only time in which the guest is idle counts, so a slow machine does not shorten it.
# shellcheck disable=SC2120 # the argument is optional
settle() {
	local idle hundredths end=
	printf -v hundredths '%.0f' "${1:-2}e2"
	while read -r _ idle </proc/uptime; do
		idle=$((10#${idle/./}))
		: "${end:=$((idle + hundredths))}"
		[ $idle -lt "$end" ] || return 0
		pause 0.1
	done
}

# adds ADAPTER COUNTER AMOUNT COMMAND...: it succeeds, and the counter grows by just that meanwhile.
adds() {
	local before
	before=$(control "$1" "$2")
	"${@:4}" && count_is "$1" "$2" $((before + $3))
}

# asks_no_sa ADAPTER COMMAND...: it succeeds, and the adapter sends no path query meanwhile.
asks_no_sa() { adds "$1" path_queries 0 "${@:2}"; }

count_is() { is "$(control "$1" "$2")" "$3"; }
count_above() { [ "$(control "$1" "$2")" -gt "$3" ]; }

# ---- Daemons ----

# options N LINE... and names N LINE... write a host's two files.
options() { printf '%s\n' 'log_level 1' "${@:2}" >"${ROOT[$1]}/etc/rdma/ibacm_opts.cfg"; }
names() { printf '%s\n' "${@:2}" >"${ROOT[$1]}/etc/rdma/ibacm_addr.cfg"; }

endpoints() { ask "${ROOT[$1]}/run/ibacm-unix.sock" endpoints; }

_start() {
	[ -e "${ROOT[$1]}/etc/rdma/ibacm_addr.cfg" ] || names "$1" "host$1 softib$1 1 default"
	options "$1" "${@:3}"
	spawn "$1" "$2" -P 2>>"$OUT/host$1/stderr"
	acm_pid[$1]=$!
	eventually endpoints "$1"
}

# start_acm N [OPTION-LINE...], and start_stock likewise.
start_acm() {
	is_stock[$1]=false
	_start "$1" "$BUILD/ibacm" "${@:2}"
}

start_stock() {
	is_stock[$1]=true
	_start "$1" "$STOCK/usr/sbin/ibacm" "provider_lib_path $STOCK_PROVIDERS" \
		"log_file /var/log/stock.log" "${@:2}"
}

# Ours has to exit with 0.
stop_acm() {
	local pid=${acm_pid[$1]}
	unset "acm_pid[$1]"
	kill "$pid"
	wait "$pid" || ${is_stock[$1]}
}

ctl() { host "$1" ibacmctl "${@:2}"; }

# provider_field N PROVIDER FIELD, from `ibacmctl status`.
provider_field() {
	[[ $(ctl "$1" --json status) =~ \"name\":\ *\"$2\"(.*) ]] &&
		[[ ${BASH_REMATCH[1]} =~ \"$3\":\ *\"?([^\",[:space:]]*) ]] && echo "${BASH_REMATCH[1]}"
}

worker_pid() { provider_field "$1" "${2:-ibacmp}" pid; }
kernel_requests() { [[ $(ctl "$1" --json status) =~ \"kernel_requests\":\ *([0-9]+) ]] && echo "${BASH_REMATCH[1]}"; }
log_of() { echo "$(<"$OUT/host$1/ibacm.log")"; }
serves() { prints "${2}[ /]" endpoints "$1"; }
lacks() { local list; list=$(endpoints "$1") && [[ ! $list =~ ${2}[\ /] ]]; }

_unharmed() {
	local status
	status=$(ctl "$1" status) && echo "$status" && [[ $status != *"last failed"* ]]
}

# retire N: stops our daemon, none of whose workers may have failed.
retire() {
	check "no worker failed on host$1" _unharmed "$1"
	must stop_acm "$1"
}

finish() {
	local n
	for n in "${!acm_pid[@]}"; do ${is_stock[n]} || retire "$n"; done
	: >"$OUT/finished"
}

# ---- Questions ----

# answer N SOURCE DESTINATION [OPTION...]: see tools/ask.c.
answer() { ask "${ROOT[$1]}/run/ibacm-unix.sock" "${@:2}"; }

# leads FROM-PORT TO-PORT SOURCE DESTINATION [OPTION...]: the answer joins those two ports.
leads() {
	local slid dlid
	_read_port "$1" lid && slid=$((REPLY)) && _read_port "$2" lid && dlid=$((REPLY)) &&
		_read_port "$2" gids/0 &&
		prints "^slid=$slid dlid=$dlid dgid=$REPLY " answer "${HOST_OF[${1%.2}]}" "${@:3}"
}

# refused N SOURCE DESTINATION [OPTION...], and the same with a status first.
refused() { prints '^status=' answer "$@"; }
refused_with() { prints "^status=$1\$" answer "${@:2}"; }

# by_FORM FROM-PORT TO-PORT [OPTION...]
by_name() { leads "$1" "$2" "host$1" "host$2" "${@:3}"; }
by_ip() { leads "$1" "$2" - "192.0.2.$((10 + $2))" "${@:3}"; }
by_gid() { leads "$1" "$2" "gid:$(port_gid "$1")" "gid:$(port_gid "$2")" "${@:3}"; }
by_lid() { leads "$1" "$2" "lid:$(port_lid "$1")" "lid:$(port_lid "$2")" "${@:3}"; }
by_all() { by_name "$@" && by_ip "$@" && by_gid "$@" && by_lid "$@"; }
both_ways() { by_all "$1" "$2" && by_all "$2" "$1"; }

# none_stale FROM-PORT TO-PORT: some form is answered, and none wrongly.
none_stale() {
	local form text right=0
	for form in name ip gid lid; do
		if text=$("by_$form" "$@"); then
			right=$((right + 1))
		else
			matches "$text" 'in: status=' || return
		fi
	done
	[ $right != 0 ] || { echo "every form is refused" && false; }
}

# The usual start: two daemons that know each other.
start_pair() {
	must start_acm 0
	must start_acm 1
	must eventually both_ways 0 1
}

# renumber PORT LID [OPENSM-OPTION...]: by restarting the SM.
renumber() {
	stop_sm "$SM_HOST"
	assign_lid "$1" "$2"
	start_sm "$SM_HOST" "${@:3}" && eventually prints "^$2\$" port_lid "$1" && wait_active "${HOSTS[@]}"
}

# ip_on N COMMAND...: several commands for ip(8), one to an argument.
ip_on() { printf '%s\n' "${@:2}" | host "$1" ip -batch -; }

pings() { host "$1" busybox ping -c 1 -W 2 "$2"; }

listens() { prints LISTEN host "$1" rdma resource show cm_id; }

# connects SERVER-HOST SERVER-COMMAND... -- CLIENT-COMMAND...: both succeed. The client is on host 0.
connects() {
	local n=$1 command=() server status=0
	while shift && [ "$1" != -- ]; do command+=("$1"); done
	spawn "$n" timeout 90 "${command[@]}"
	server=$!
	eventually "${SERVER_IS_READY:-listens}" "$n" >/dev/null && host 0 timeout 60 "${@:2}" || status=$?
	[ $status = 0 ] || kill $server
	wait $server && return $status
}

# ---- librdmacm programs: see tools/route-client.c ----

# open_client NAME COMMAND...: starts a program that lives on, and makes it the current client.
declare -A _client_in _client_out
open_client() {
	local to from
	rm -f /run/client-{in,out}
	mkfifo /run/client-{in,out}
	"${@:2}" </run/client-in >/run/client-out &
	exec {to}>/run/client-in {from}</run/client-out
	CLIENT=$1 _client_in[$1]=$to _client_out[$1]=$from
	trap : PIPE
}

# start_client N|outside [-v]: on host N, or on host 0 where it sees no daemon's socket.
start_client() {
	local place=(host "$1")
	[ "$1" != outside ] || place=()
	open_client "$1" "${place[@]}" route-client "${@:2}"
}

client_ask() { echo "$*" >&"${_client_in[$CLIENT]}"; }
# client_read SECONDS, into REPLY.
client_read() { read -r -t "$1" -u "${_client_out[$CLIENT]}"; }
client_answer() { client_read "$1" && echo "$REPLY"; }
client_says() { client_ask "${@:2}" && is "$(client_answer 40)" "$1"; }
client_got() { is "$(client_answer 40)" "slid=$(port_lid "$1") dlid=$(port_lid "$2")"; }

# client_routes info|cm FROM TO
client_routes() { client_ask "$1" "$(host_ip "$3")" && client_got "$2" "$3"; }

# call NAME COMMAND...: that client's answer, in REPLY. It starts no process.
call() { local CLIENT=$1 && client_ask "${@:2}" && client_read 90; }

# gets PATTERN N COMMAND...: what a program on host N is told. librdmacm connects only once, so each
# daemon gets a new one.
gets() {
	local CLIENT=host$2-${acm_pid[$2]:-alone}
	[ -v "_client_in[$CLIENT]" ] || open_client "$CLIENT" host "$2" route-client -v
	call "$CLIENT" "${@:3}" && matches "$REPLY" "$1"
}

_joins() {
	local slid
	_read_port "$2" lid && slid=$((REPLY)) && _read_port "$3" lid &&
		gets "^slid=$slid dlid=$((REPLY)) " "${HOST_OF[${2%.2}]}" "$1" "${@:4}"
}

# routes FROM-PORT TO-PORT IP [OPTION...]: rdma_resolve_route() joins those two ports.
routes() { _joins cm "$@"; }
# answers, likewise: and the kernel had that path from the daemon, since it did not ask the SA.
answers() { adds "${1%.2}" cm_queries 0 routes "$@"; }
# offers, likewise: so does the route from rdma_getaddrinfo(), which takes `librdmacm_socket yes`.
offers() { _joins info "$@"; }
# offers_nothing N IP [OPTION...]
offers_nothing() { gets '^no route' "$1" info "${@:2}"; }
