# shellcheck shell=bash
# What a provider can do to a real kernel's devices and files. tests/providers/puppet.c tries the
# act that the destination names, and answers with LID 1000 plus the errno.
# guest: hcas=2
# shellcheck source=../checks.sh
. "${0%/*}/../checks.sh"

EPERM=1 EACCES=13

ends_with() { prints " dlid=$((1000 + $1)) " answer 0 host0 "$2"; }
# The control: the worker's user could do it, but for the sandbox.
user_can() {
	host 0 setpriv --reuid $WORKER_UID --regid $WORKER_UID --clear-groups /run/unconfined "$1"
}
denied() { user_can "$1" && ends_with $EACCES "$1"; }
registers_agent() { "$BUILD/providers/unconfined" umad-agent 3<>/dev/infiniband/umad0; }
# stopped_at CALL ORDER
stopped_at() {
	ctl 0 restart puppet && refused 0 host0 "$2" && soon prints "last failed.*$1" ctl 0 status &&
		prints "$1" log_of 0
}

must fabric_up
cp "$BUILD/providers/unconfined" "${ROOT[0]}/run"
echo private >/etc/private
chmod 666 /etc/private /dev/infiniband/*
must start_acm 0 "provider $BUILD/providers/libpuppet.so default"
must soon ends_with 0 'read /sys/class/infiniband/softib0/node_guid'

check "a provider cannot write a file" denied 'write /etc/private'
check "  nor read one outside its list" denied 'read /etc/private'
for node in uverbs0 umad0 rdma_cm; do
	check "  nor open $node" denied "read-write /dev/infiniband/$node"
	check "    even to read" denied "read /dev/infiniband/$node"
done
check "it holds the port's umad file" prints umad0 ls -l "/proc/$(worker_pid 0 puppet)/fd"
must user_can umad-agent 3<>/dev/infiniband/umad0
check "  and cannot register an agent on it" ends_with $EPERM umad-agent
check "  though a holder of such a file can" registers_agent
check "its one kind of socket works" ends_with 0 rdma-socket
check "an IP socket ends it, and the call is named" stopped_at socket ip-socket
check "so does exec" stopped_at execve 'exec /bin/true'
check "so does ptrace" stopped_at ptrace "ptrace ${acm_pid[0]}"
check "so does a signal to the broker" stopped_at kill "signal ${acm_pid[0]}"
must stop_acm 0
finish
