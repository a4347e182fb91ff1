# shellcheck shell=bash
# The two grants on a real kernel. tests/providers/vendor.c does what the destination names, and
# answers with LID 1000 plus the errno.
# guest: hcas=2
# shellcheck source=../checks.sh
. "${0%/*}/../checks.sh"

EACCES=13 EFBIG=27
VENDOR=$BUILD/providers/libvendor.so

ends_with() { prints " dlid=$((1000 + $1)) " answer 0 host0 "$2"; }
restart_with() {
	options 0 "provider $VENDOR default" "$@" && ctl 0 reload && ctl 0 restart vendor
}

must fabric_up
must start_acm 0 "provider $VENDOR default"
must soon ends_with 0 datagrams

check "without a grant, a provider cannot open its port's umad" ends_with $EACCES 'node-info softib0'
check "  and the status gives the line that allows it" prints "grant_umad $VENDOR" ctl 0 status
must restart_with "grant_umad $VENDOR"
check "with grant_umad it sends a subnet management packet" soon ends_with 0 'node-info softib0'
check "  but cannot open the node itself" ends_with $EACCES 'read-write /dev/infiniband/umad0'
check "  nor have shared memory" ends_with $EACCES 'publish table'
must restart_with "grant_shared_memory $VENDOR table 8K"
check "with grant_shared_memory it publishes a table" soon ends_with 0 'publish table 8192'
check "  which a job can read" prints paths host 0 setpriv --reuid 1234 head -c 5 /dev/shm/table
check "  but no larger" ends_with $EFBIG 'publish table 8193'
check "  and the umad grant is gone" ends_with $EACCES 'node-info softib0'
must stop_acm 0
finish
