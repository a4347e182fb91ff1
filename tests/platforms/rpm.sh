# shellcheck shell=bash
# For in-root --discard. Takes the RPM over a stand-in for stock's, through an upgrade, and back.
# No systemd runs and there is no SELinux policy, so programs that keep a record stand in for theirs.
here=$(dirname "$(realpath "$0")")
# shellcheck source=../system/checks.sh
. "$here/../system/checks.sh"
PATH=$PATH:/usr/sbin:/sbin
work=/tmp/rpm calls=/tmp/calls
options=/etc/rdma/ibacm_opts.cfg vendor=$(rpm --eval '%{_libdir}')/ibacm/libvendor.so
mapfile -t users < <(awk '$1 == "u" { print $2 }' etc/ibacm.sysusers)

build_packages() {
	rm -rf build/rpm
	make rpm RPMFLAGS=--nodeps &&
		mkdir -p $work && cp build/rpm/RPMS/*/ibacm-[0-9]*.rpm $work/ours.rpm &&
		rpmbuild -bb "$here/stock-stand-in.spec" --define "_topdir $work" &&
		cp $work/RPMS/*/ibacm-48*.rpm $work/stock.rpm
}

keep_records() {
	sudo mkdir -p /run/systemd/system
	sudo install /dev/stdin /sbin/systemctl <<-END
		#!/bin/sh
		echo "systemctl \$*" >>$calls
	END
	sudo install /dev/stdin /usr/sbin/semodule <<-END
		#!/bin/sh
		case \$* in
		--list*) echo '100 base pp'; [ ! -e /run/loaded ] || echo '200 ibacm_privsep pp' ;;
		*--install*) touch /run/loaded ;;
		*--remove*) rm /run/loaded ;;
		esac
	END
}

# The database is empty but for these packages, so nothing that they require is in it.
transaction() { sudo rm -f $calls && sudo rpm --nodeps "$@"; }
called() { prints "$1" cat $calls; }
# rpm may put the options file of stock beside an edited one, as .rpmnew.
site_files() { tail -v /etc/rdma/*.cfg "$vendor"; }
kept() { diff <(echo "$site") <(site_files); }
is_ours() { prints 'ibacm 1\.' ibacm --version; }
is_stock() { same "$(</usr/sbin/ibacm)" '# stock'; }
write() { echo "$2" | sudo tee "$1" >/dev/null; }

# over_stock_and_back WHAT
over_stock_and_back() {
	site=$(site_files)
	check "ours installs over stock with $1" transaction -U $work/ours.rpm
	check "  and runs" is_ours
	check "  the site's files are as they were" kept
	check "  its users exist" getent passwd "${users[@]}"
	check "  the SELinux module is loaded" test -e /run/loaded
	check "  stock's sockets are replaced" \
		called 'daemon-reload.*try-restart ibacm.socket$'
	check "  rpm finds nothing wrong" sudo rpm --verify --nodeps ibacm

	check "stock installs over ours" transaction -U --oldpackage $work/stock.rpm
	check "  and is back" is_stock
	check "  the site's files are as they were" kept
	check "  the SELinux module is out" fails test -e /run/loaded
	check "  what ran before runs again, with new sockets" \
		called 'stop .*ibacm.socket ibacm.service.*daemon-reload.*start ibacm.socket ibacm.service'
}

main() {
	check "the RPM and the stand-in build" build_packages || return
	keep_records
	check "stock installs" transaction -i $work/stock.rpm
	write /etc/rdma/ibacm_addr.cfg 'node1 mlx5_0 1 default'
	write "$vendor" "a vendor's provider"
	over_stock_and_back "its own options file"
	write $options 'timeout 1234'
	over_stock_and_back "an edited options file"

	check "ours installs again" transaction -U $work/ours.rpm
	check "ours is erased" transaction -e ibacm
	check "  the site's files are as they were" kept
	check "  both units are stopped and disabled" \
		called 'stop .*ibacm.socket ibacm.service.*disable ibacm.socket ibacm.service'
	check "  the SELinux module is out" fails test -e /run/loaded
	check "  nothing else is left" same "$(sudo find /usr /etc -name '*ibacm*' ! -path '/etc/rdma/*')" \
		"${vendor%/*}"
	check "stock installs after that" transaction -i $work/stock.rpm
	check "  and has the site's options" same "$(<$options)" 'timeout 1234'

	transaction -e ibacm && sudo rm /etc/rdma/*
	check "ours installs where there was none" transaction -i $work/ours.rpm
	check "  the site's presets are applied" called 'preset ibacm.service ibacm.socket'
	check "  and it makes no file in /etc/rdma" prints_nothing ls -A /etc/rdma

	check "a later release builds" \
		make rpm RPMFLAGS="--nodeps --define 'dist .later' --define '_rpmdir $work/later'"
	check "  and installs over ours" transaction -U $work/later/*/ibacm-[0-9]*.rpm
	check "  the service is restarted" called 'try-restart ibacm.service$'
	check "  and the sockets stay open" fails called ibacm.socket
	check "  the SELinux module stays" test -e /run/loaded
	sudo ln -s ibacm-unix.sock /run/ibacm.sock
	check "an older unit's sockets are replaced" transaction -U --oldpackage $work/ours.rpm
	check "  by a restart" called 'try-restart ibacm.socket$'
}

main | tee /tmp/report
summarize /tmp/report
