# shellcheck shell=bash
# Shared by the scripts that run in the guest. systemd's daemon is host 0, on softib0.
# shellcheck source=checks.sh
. /share/checks.sh
OUT=/results
PATH=$PATH:/share
export LC_ALL=C SYSTEMD_PAGER=

keep_logs() { journalctl -b -o short-monotonic >$OUT/journal.log; }
trap keep_logs EXIT
finish() { : >$OUT/finished; }

section() { printf -- '-- %s, at %d s\n' "$1" $SECONDS; }

# eventually COMMAND...
eventually() {
	local deadline=$((SECONDS + 90))
	until "$@" >/dev/null 2>&1; do
		[ $SECONDS -lt $deadline ] || { "$@"; return; }
		sleep 0.3
	done
}

property() { systemctl show --value -p "$1" ibacm.service; }
property_is() { same "$(property "$1")" "$2"; }
broker_pid() { property MainPID; }
monitor_pid() { pgrep -P "$(broker_pid)"; }
worker_pid() { pgrep -P "$(monitor_pid)" ibacm-worker; }
service_log() { journalctl -b -u ibacm.service -o cat; }

# replaced PID: another broker is up and has said that it is ready.
replaced() { property_is SubState running && ! property_is MainPID "$1"; }

# The base system has denials of its own.
audit_log() { journalctl -b -o cat _TRANSPORT=audit; }
# The last release's monitor changes neighbours, which it is refused in its last seconds at an upgrade.
release_monitor=none
our_denials() {
	audit_log | sed -En "/pid=$release_monitor .*netlink_route_socket/d; /(denied|SELINUX_ERR).*ibacm/p"
}

# resolves LID IB_ACME-ARGUMENT...: to that LID, and the SA agrees.
resolves() { prints "dlid: $1"$'\n'".*SA verification: success" timeout 60 ib_acme -v "${@:2}"; }

# What udev loads for an adapter whose driver it knows, and the adapters.
plug_in() { modprobe -a ib_ipoib softib && udevadm settle; }

# converse NAME COMMAND...: starts a program that answers each line with a line.
declare -A talk_pid talk_to talk_from
converse() {
	local to from
	mkfifo "/run/$1".{in,out}
	"${@:2}" <"/run/$1.in" >"/run/$1.out" 2>&1 &
	talk_pid[$1]=$!
	exec {to}>"/run/$1.in" {from}<"/run/$1.out"
	talk_to[$1]=$to talk_from[$1]=$from
}

tell() { echo "$2" >&"${talk_to[$1]}"; }

# hears NAME PATTERN
hears() {
	local line
	read -r -t 120 -u "${talk_from[$1]}" line || { echo "$1 has ended, or hangs"; return 1; }
	matches "$line" "^($2)$" || { echo "$line"; return 1; }
}

# answers NAME LINE PATTERN
answers() { tell "$1" "$2" && hears "$1" "$3"; }

dismiss() {
	kill "${talk_pid[$1]}"
	wait "${talk_pid[$1]}"
	rm "/run/$1".{in,out}
} 2>/dev/null
