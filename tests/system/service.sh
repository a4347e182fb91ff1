# shellcheck shell=bash
# In the guest: the life of the service, from its installation over stock on.
# Host 1 runs stock ibacm as a peer, and host 2 OpenSM.
# shellcheck source=guest.sh
. /share/guest.sh

domain_of() { ps -o label= -p "$1" | cut -d: -f3; }
user_of() { ps -o user:20= -p "$1"; }
stored() { property_is NFileDescriptorStore $(($1 + 1)); } # one is the file of requests
metric() { ibacmctl metrics | awk -v name="$1" '$1 == name { print $2 }'; }
by_name() { resolves "$(port_lid 1)" -f n -s host0 -d host1; }
by_lid() { resolves "$(port_lid 2)" -f l -d "$(port_lid 2)"; }
route() { echo "slid=$(port_lid 0) dlid=$(port_lid "$1")"; }
client_is_served() { eventually answers client "info $(host_ip 1)" "$(route 1)"; }
SOCKET_OPTION=/etc/rdma/ibacm_opts.cfg.d/50-socket.cfg
asked_since() { [ "$(control 0 path_queries)" -gt "$1" ]; }

install_over_stock() {
	section "installation"
	check "SELinux is enforcing" same "$(getenforce)" Enforcing
	mkdir /opt/stock && cp /usr/sbin/ibacm /usr/bin/ib_acme /usr/lib/*/ibacm/*.so /opt/stock
	echo 'host0 softib0 1 default' >/etc/rdma/ibacm_addr.cfg
	printf '%s\n' '# kept' 'timeout 20000' >/etc/rdma/ibacm_opts.cfg
	sha256sum /etc/rdma/*.cfg >/root/sums

	modprobe -a ib_umad softib
	check "stock is running" systemctl start ibacm.service
	check "the package installs over it" dpkg --install /share/ibacm.deb || exit
	check "its daemon has taken over" cmp "/proc/$(broker_pid)/exe" /usr/sbin/ibacm
	check "the files in /etc/rdma are as they were" sha256sum --check /root/sums
}

no_adapter() {
	section "no adapter"
	systemctl stop ibacm.service 2>/dev/null
	rm -f /var/log/ibacm.log # stock's
	check "the adapters and the device classes go" modprobe -r softib ib_umad
	eventually fails systemctl is-active rdma-hw.target
	check "the package installs again" dpkg --install /share/ibacm.deb
	check "the service waits to be needed" property_is ActiveState inactive
	check "and ib_umad is not loaded" fails test -e /sys/module/ib_umad
	check "a client starts it, and gets an error" \
		prints '^status=7$' ask /run/ibacm-unix.sock - lid:1
	check "it stays up" eventually property_is SubState running
	check "the journal says why it cannot serve" eventually prints 'no InfiniBand' service_log
	check "no log file is written" fails test -e /var/log/ibacm.log
}

hot_plug() {
	section "adapters arrive"
	fabric_up 2> >(cat) || exit
	echo 'host1 softib1 1 default' >"${ROOT[1]}/etc/rdma/ibacm_addr.cfg"
	echo 'provider_lib_path /opt/stock' >"${ROOT[1]}/etc/rdma/ibacm_opts.cfg"
	spawn 1 /opt/stock/ibacm -P

	check "resolution by LID" eventually by_lid
	check "resolution by name" eventually by_name
	check "by a user without privileges" prints "^$(route 2) " \
		setpriv --reuid nobody ask /run/ibacm-unix.sock - "lid:$(port_lid 2)"
	check "by stock's ib_acme" prints "dlid: $(port_lid 1)" /opt/stock/ib_acme -f n -s host0 -d host1
	check "the adapter is removed" hca_remove 0
	check "its paths go with it" eventually prints '^status=' ask /run/ibacm-unix.sock - "lid:$(port_lid 2)"
	{ hca_add 0 && wait_active 0 && ipoib_up 0; } 2> >(cat) || exit
	check "it comes back, and names resolve again" eventually by_name
	check "all in the broker that started without it" property_is MainPID "$first_broker"
}

has_three_domains() {
	same "$(domain_of "$(broker_pid)") $(domain_of "$(monitor_pid)") $(domain_of "$(worker_pid)")" \
		"ibacm_broker_t ibacm_monitor_t ibacm_worker_t"
}

has_three_users() {
	same "$(user_of "$(broker_pid)") $(user_of "$(monitor_pid)") $(user_of "$(worker_pid)")" \
		"ibacm-broker root ibacm"
}

confinement() {
	local worker
	section "confinement"
	worker=$(worker_pid)
	check "broker, monitor and worker have a domain each" has_three_domains
	check "and a user each" has_three_users
	check "the broker has no capability" grep -E '^CapPrm:\s*0+$' "/proc/$(broker_pid)/status"
	check "the monitor has its five" grep -E '^CapPrm:\s*0+30e0$' "/proc/$(monitor_pid)/status"
	check "the worker has Landlock and seccomp inside the unit's filter" \
		prints '"seccomp",[[:space:]]*"landlock"' ibacmctl --json status
	check "and may pin 256 MiB" prints 'locked memory +268435456 +268435456' cat "/proc/$worker/limits"
	check "the daemon is healthy" eventually ibacmctl status --check
	check "ibacmctl restarts the provider" ibacmctl restart ibacmp
	check "in a new process" fails same "$(worker_pid)" "$worker"
	check "in the same domain" same "$(domain_of "$(worker_pid)")" ibacm_worker_t
	check "which resolves" eventually by_name

	chcon -t lib_t /opt/stock /opt/stock/*.so
	echo 'provider_lib_path /opt/stock' >>/etc/rdma/ibacm_opts.cfg
	check "stock's provider is put in its place" ibacmctl reload
	check "and runs" eventually prints '"file": ?"[^"]*opt[^}]*"running"' ibacmctl --json status
	check "and resolves" eventually by_name
	sed -i '$d' /etc/rdma/ibacm_opts.cfg
	check "ours is put back" ibacmctl reload
}

reload() {
	local broker
	section "reload"
	broker=$(broker_pid)
	cp /etc/rdma/ibacm_addr.cfg /etc/rdma/ibacm_opts.cfg /root
	echo 'second softib0 1 default' >>/etc/rdma/ibacm_addr.cfg
	echo 'log_file /var/log/ibacm.log' >>/etc/rdma/ibacm_opts.cfg
	chmod 600 /etc/rdma/ibacm_{addr,opts}.cfg
	check "systemctl reload succeeds, from files that only root may read" systemctl reload ibacm
	check "the new name is served" eventually resolves "$(port_lid 1)" -f n -s second -d host1
	check "the log file is written" test -s /var/log/ibacm.log
	check "logrotate rotates it" logrotate --force /etc/logrotate.d/ibacm
	echo 'retries many' >>/etc/rdma/ibacm_opts.cfg
	check "a bad file fails the reload" fails systemctl reload ibacm
	check "and the daemon writes to the rotated log" grep 'ibacm_opts.cfg:4' /var/log/ibacm.log
	cp /root/ibacm_{addr,opts}.cfg /etc/rdma
	check "the old files reload" systemctl reload ibacm
	check "all in the same broker" property_is MainPID "$broker"
}

has_netlink_listener() { awk '$2 == 20 && $4 != "00000000" { found = 1 } END { exit !found }' /proc/net/netlink; }

activation() {
	section "readiness, and the kernel as a client"
	systemctl stop ibacm.service 2>/dev/null
	check "the socket outlasts the service" test -S /run/ibacm-unix.sock
	check "but nothing is left for the kernel to wait for" fails has_netlink_listener
	check "when systemctl start returns" systemctl start ibacm
	check "the provider is running" prints '"state": ?"running"' ibacmctl --json status
	check "and the first request gets its path" by_lid
	check "and the kernel has a listener" has_netlink_listener
	check "librdmacm finds no socket" test ! -e /run/ibacm.sock
	converse program route-client
	check "a program resolves a route" answers program "cm $(host_ip 1)" "$(route 1)"
	check "through the daemon" prints '"kernel_requests": ?[1-9]' ibacmctl --json status
	check "  which finds a peer that runs none, for ib_acme" \
		eventually resolves "$(port_lid 2)" -f i -d "$(host_ip 2)"
	tell program "patience 60000" && hears program set
	control 0 drop_sa -1
	check "and the kernel gets it with the SA cut off" answers program "cm $(host_ip 1)" "$(route 1)"
	control 0 drop_sa 0
	tell program "patience 2000" && hears program set
	systemctl stop ibacm.service 2>/dev/null
	check "the program goes on when the daemon is stopped" answers program "cm $(host_ip 1)" "$(route 1)"
	dismiss program
}

# survives WHAT COMMAND...: the command ends the broker.
survives() {
	local broker
	broker=$(broker_pid)
	check "$1" "${@:2}"
	check "  brings a new broker" eventually replaced "$broker"
	check "  which gives the same librdmacm client its route" client_is_served
}

# in_flight WHAT COMMAND...: it ends the broker while the client waits for the SA. The reply is an
# error if the next worker is slow to start, since librdmacm is not kept waiting for one.
in_flight() {
	local before
	ibacmctl flush >/dev/null
	control 0 drop_sa -1
	before=$(control 0 path_queries)
	tell client "info $(host_ip 2)"
	check "a request waits for the SA" eventually asked_since "$before"
	check "  during $1" "${@:2}"
	control 0 drop_sa 0
	check "  and gets its reply" hears client "no route|$(route 2)"
	# A worker that started with the SA cut off leaves librdmacm to the kernel for a while. After
	# a second reply, each question would get the answer to the one before.
	check "  is served again" eventually answers client "info $(host_ip 0)" "$(route 0)"
	check "  and got only one" answers client "info $(host_ip 1)" "no route|$(route 1)"
}

kill_broker() { kill -"$1" "$(broker_pid)"; }

# The provider's folder is missing for the first starts.
restart_with_failures() {
	local folder=(/usr/lib/*/ibacm)
	mv "${folder[0]}" /root/providers
	kill_broker KILL
	eventually prints 'no provider to load' service_log
	mv /root/providers "${folder[0]}"
}

restarts() {
	section "restarts under running clients, with librdmacm's socket on"
	install -D -m 644 /dev/stdin $SOCKET_OPTION <<<'librdmacm_socket yes'
	systemctl restart ibacm
	converse client route-client
	check "a librdmacm client gets a route" client_is_served
	converse crowd crowd /run/ibacm-unix.sock 500
	check "so do 500 more connections" answers crowd ask 500
	check "systemd holds them all" eventually stored 501

	survives "systemctl restart" systemctl restart ibacm
	survives "SIGKILL of the broker" kill_broker KILL
	survives "SIGKILL of the monitor" kill -KILL "$(monitor_pid)"
	survives "an upgrade of the package" dpkg --install /share/newer.deb
	check "  the newer one is installed" matches "$(ibacm --version)" newer
	check "the 500 are still served" answers crowd ask 500
	dismiss crowd
	check "systemd lets go of them when they leave" eventually stored 1

	in_flight "systemctl restart" systemctl restart ibacm
	in_flight "SIGKILL of the broker" kill_broker KILL
	in_flight "SIGKILL and starts that fail" restart_with_failures
	survives "a broker that hangs" kill_broker STOP
	check "  because of the watchdog" prints 'Watchdog timeout' service_log
	check "  which never fired otherwise" same "$(service_log | grep -c 'Watchdog timeout')" 1
	check "  and allows 7 s" property_is WatchdogUSec 7s

	rm -r "${SOCKET_OPTION%/*}"
	check "the socket is turned off again" systemctl restart ibacm
	check "  and is gone" test ! -e /run/ibacm.sock
	check "  and its client goes on through the kernel" answers client "cm $(host_ip 1)" "$(route 1)"
	dismiss client
}

metrics_timer() {
	local textfiles=/var/lib/prometheus/node-exporter
	section "the metrics timer"
	check "it is off" same "$(systemctl is-enabled ibacm-metrics.timer)" disabled
	install -d -o nobody $textfiles
	systemctl start ibacm-metrics.timer
	check "once started, it writes the metrics" eventually grep -x 'ibacm_up 1' $textfiles/ibacm.prom
	systemctl stop ibacm-metrics.timer
}

programs_go_on() {
	check "  a connected program is no longer answered" answers client "info $(host_ip 1)" 'no route'
	check "  and gets its route through the kernel" answers client "cm $(host_ip 2)" "$(route 2)"
}

kernel_has_asked() { [ "$(metric ibacm_kernel_requests_total)" -gt "$1" ]; }

# The release offers librdmacm's socket by default, and has systemd listen to the kernel.
upgrade_from_release() {
	local broker
	section "an upgrade from the last release"
	if [ ! -e /share/release.deb ]; then
		echo "skip  the upgrade from the last release: this clone lacks its commit"
		return
	fi
	systemctl stop ibacm.socket ibacm.service
	check "the release installs" dpkg --install /share/release.deb
	check "and starts" systemctl start ibacm.socket ibacm.service
	converse client route-client
	check "a librdmacm client gets a route from its socket" client_is_served
	converse family forked "$(host_ip 1)" "$(port_lid 1)"
	check "so does one that has then forked" hears family ready
	check "systemd holds their connections" eventually stored 2

	broker=$(broker_pid) release_monitor=$(monitor_pid)
	tell family start
	check "the package is upgraded" dpkg --install /share/ibacm.deb
	check "  which brings a new broker" eventually replaced "$broker"
	check "  with its three domains" has_three_domains
	check "  and no socket for librdmacm" test ! -e /run/ibacm.sock
	programs_go_on
	check "  and the daemon serves them there" eventually kernel_has_asked 100
	check "the new daemon is restarted" systemctl restart ibacm
	programs_go_on
	check "systemd still holds their connections" stored 2
	check "none of the forked processes died, hung or got a wrong path" answers family stop 'all right'
	dismiss client
	dismiss family
}

# Root shells in the three domains, with no sandbox, so that SELinux alone decides.
as_broker() { systemd-run --quiet --wait /opt/probe/broker/sh -c "$1"; }
as_monitor() { as_broker "exec /opt/probe/monitor/sh -c '$1'"; }
as_worker() { as_monitor "${2:-:}; exec /opt/probe/worker/sh -c \"$1\""; }

# was_denied DOMAIN PATTERN
was_denied() { our_denials | grep "$2.*scontext=[^ ]*:ibacm_$1_t"; }

policy() {
	local domain node
	section "the policy"
	check "no domain has had a denial" prints_nothing our_denials
	for domain in broker monitor worker; do
		install -D /bin/busybox /opt/probe/$domain/sh
		chcon -t ibacm_${domain}_exec_t /opt/probe/$domain/sh
	done
	check "the monitor's domain opens a device" as_monitor 'exec 3<>/dev/infiniband/uverbs0'
	check "the worker's inherits it" \
		as_worker 'test -c /proc/self/fd/3' 'exec 3<>/dev/infiniband/uverbs0'
	for node in uverbs0 umad0; do
		check "  but cannot open $node" fails as_worker "exec 3<>/dev/infiniband/$node"
		check "    as SELinux denies that" eventually was_denied worker "{ open } .*/$node"
	done
	check "the broker's cannot start a worker" fails as_broker 'exec /opt/probe/worker/sh -c :'
	check "  as SELinux denies that" eventually was_denied broker '{ execute }'
	rm -r /opt/probe
}

# For cold-boot.sh: adapters from the start, Debian's OpenSM service and a mount that needs them.
prepare_cold_boot() {
	printf '%s\n' ib_umad ib_ipoib softib >/etc/modules-load.d/softib.conf
	echo "PORTS=$(port_guid 0)" >/etc/default/opensm
	echo 'tmpfs /mnt tmpfs _netdev,x-systemd.requires=rdma-hw.target 0 0' >>/etc/fstab
}

install_over_stock
no_adapter
first_broker=$(broker_pid)
check "the adapters' modules load" plug_in
STOCK=
# shellcheck source=../vm/fabric.sh
. /share/fabric.sh
hot_plug
confinement
reload
activation
restarts
metrics_timer
upgrade_from_release
policy
# shellcheck source=grants.sh
. /share/grants.sh
grants
prepare_cold_boot
finish
