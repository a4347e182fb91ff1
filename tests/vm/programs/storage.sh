# shellcheck shell=bash
# The kernel's own clients. Host 1 serves NFS. NVMe's target is on host 0 with its initiator, since both
# work only in the first network namespace.
# guest: hcas=3 mlx5=0
# shellcheck source=../comparison.sh
. "${0%/*}/../comparison.sh"

NFS_PORT=20049 NVME_PORT=4420 SUBSYSTEM=nqn.2014-08.org.example:disk
next_lid=40

start_nfs_server() {
	mkdir -p /srv/export /var/lib/nfs/v4recovery /mnt/nfs
	: >/var/lib/nfs/etab
	host 1 busybox sh -ec "
		mount -t tmpfs tmpfs /srv/export
		mount -t nfsd nfsd /proc/fs/nfsd
		exportfs -i -o rw,fsid=0,insecure,no_root_squash,no_subtree_check $(host_ip 0):/srv/export
		rpc.mountd -N 2 -N 3
		cd /proc/fs/nfsd
		echo -3 +4 >versions
		echo 10 >nfsv4gracetime
		echo rdma $NFS_PORT >portlist
		echo 2 >threads"
}

# mount_nfs SECONDS
mount_nfs() {
	timeout -s KILL "$1" mount -i -t nfs4 "$(host_ip 1):/" /mnt/nfs \
		-o "vers=4.2,proto=rdma,port=$NFS_PORT,addr=$(host_ip 1),clientaddr=$(host_ip 0)"
}

# writes FILE FILE-AT-THE-SERVER: new data arrives there, and can be read back.
writes() {
	head -c 256K /dev/urandom >/run/data &&
		timeout -s KILL 90 dd if=/run/data of="$1" bs=256K oflag=direct conv=fsync,notrunc &&
		cmp -n 256K /run/data "$2" &&
		timeout -s KILL 90 dd if="$1" bs=256K count=1 iflag=direct | cmp /run/data -
}
nfs_writes() { writes /mnt/nfs/file "${ROOT[1]}/srv/export/file"; }
nfs_mounts() { mount_nfs 60 && nfs_writes; }

start_nvme_target() (
	truncate -s 4M /run/disk && busybox losetup /dev/loop0 /run/disk &&
		mount -t configfs configfs /sys/kernel/config && cd /sys/kernel/config/nvmet &&
		mkdir subsystems/$SUBSYSTEM{,/namespaces/1} ports/1 || exit
	echo 1 >subsystems/$SUBSYSTEM/attr_allow_any_host
	echo -n /dev/loop0 >subsystems/$SUBSYSTEM/namespaces/1/device_path
	echo 1 >subsystems/$SUBSYSTEM/namespaces/1/enable
	echo rdma >ports/1/addr_trtype
	echo ipv4 >ports/1/addr_adrfam
	host_ip 0 >ports/1/addr_traddr
	echo $NVME_PORT >ports/1/addr_trsvcid
	ln -s "$PWD/subsystems/$SUBSYSTEM" ports/1/subsystems/
)
nvme_writes() { writes /dev/nvme0n1 /run/disk; }
nvme_connects() {
	nvme connect -t rdma -a "$(host_ip 0)" -s $NVME_PORT -n $SUBSYSTEM --reconnect-delay 1 \
		--hostnqn nqn.2014-08.org.example:host0 && soon test -b /dev/nvme0n1 && nvme_writes
}

# reconnects PORT COMMAND...: the command succeeds once that port has a new LID.
reconnects() { renumber "$1" $((next_lid++)) && "${@:2}"; }

programs() {
	works "NFS mounts" nfs_mounts
	works "NFS reconnects after the server has a new LID" reconnects 1 nfs_writes
	must umount /mnt/nfs

	stop_sm "$SM_HOST" KILL
	settle
	if $WITH_DAEMON; then
		works "NFS mounts while the SM is stopped" nfs_mounts && must umount /mnt/nfs
	else
		check "no daemon: NFS does not mount while the SM is stopped" from_sa not mount_nfs 6
	fi
	must start_sm "$SM_HOST"
	must eventually pings 0 "$(host_ip 1)"

	works "NVMe connects" nvme_connects
	works "NVMe reconnects after a new LID" reconnects 0 nvme_writes
	must nvme disconnect -n $SUBSYSTEM
	must eventually pings 0 "$(host_ip 1)"
}

# The kernel loads some modules by itself.
mkdir -p /lib/modules
must mount --bind "$BUILD/vm/kernel/tree/lib/modules" /lib/modules
must modprobe -C /dev/null -a rpcrdma nfsd nfsv4 nvmet-rdma nvme-rdma loop
must fabric_up
must start_nfs_server
must start_nvme_target
must eventually pings 0 "$(host_ip 1)"
compare programs
