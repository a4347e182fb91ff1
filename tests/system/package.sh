# shellcheck shell=bash
# usage: bash package.sh BUILD PACKAGE SOURCE-ARCHIVE
# Checks of the package, the source archive and `make install` that need no guest. Nothing is
# installed on this machine: the daemons see their files only in the rig's namespaces.
here=$(dirname "$(realpath "$0")")
. "$here/checks.sh"
BUILD=$(realpath "$1") package=$(realpath "$2") archive=$(realpath "$3")
work=$BUILD/system/package
export BUILD RIG_DIR=$BUILD/system/rig RIG_OWNER=$$ LC_ALL=C
rig() { "$here/../fabric/rig" "$@"; }
make_in() { env -u MAKEFLAGS -u BUILD make -s -j"$(nproc)" -C "$@"; }

binaries() {
	local file
	for file in "$1"/usr/{bin/ib_acme,sbin/ibacm,sbin/ibacmctl,libexec/ibacm/ibacm-{monitor,reader,worker}} \
		"$1"/usr/lib/*/ibacm/libibacmp.so; do
		check "${file##*/} has full RELRO" \
			prints 'GNU_RELRO.*BIND_NOW' readelf -W --segments --dynamic "$file"
		check "  no executable stack" prints $'GNU_STACK[^\n]* RW +0x' readelf -W --segments "$file"
		check "  a stack protector" prints __stack_chk_fail readelf -W --dyn-syms "$file"
		check "  fortified calls" prints '__[a-z]+_chk@' readelf -W --dyn-syms "$file"
		[[ $file = *.so ]] || check "  and is a PIE" prints 'Flags:.* PIE' readelf --dynamic "$file"
	done
}

units() {
	local root=$work/units folder=$work/units/lib/systemd/system score
	mkdir -p "$root/lib"
	cp -a /lib/systemd "$root/lib"
	cp -a "$1"/{lib,usr} "$root"
	check "systemd-analyze verify has no remark" \
		prints_nothing systemd-analyze verify --man=no --root="$root" ibacm.{service,socket} \
		ibacm-metrics.{service,timer}
	score=$(systemd-analyze security --offline=true "$folder/ibacm.service" |
		sed -n 's/.*Overall exposure level.*: \([0-9.]*\).*/\1/p')
	check "the exposure, $score, is 2.5 or less" test "${score/./}" -le 25
}

# offers WORD...: what the completion gives for the last word.
offers() {
	local COMP_WORDS=("$@") COMP_CWORD=$(($# - 1)) COMPREPLY=()
	"_$1" "$1" "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"
	printf '%s\n' "${COMPREPLY[@]}" | sort
}

completion() {
	local PATH=$1/usr/sbin:$1/usr/bin:$PATH program
	# shellcheck source=../../etc/ibacm.bash
	. "$1/usr/share/bash-completion/completions/ibacmctl"
	check "completion offers the commands of ibacmctl --help" same "$(offers ibacmctl '')" \
		"$(ibacmctl --help | sed -n 's/^  \([a-z][a-z-]*\) .*/\1/p' | sort)"
	check "  also after an option's value" same "$(offers ibacmctl -t 5 log-level '' | xargs)" "0 1 2"
	check "  and only a command's own options" same "$(offers ibacmctl health -- | xargs)" \
		"--help --json --node --pkey --ports --rate --timeout --version"
	for program in ibacm ibacmctl ib_acme; do
		check "and the options of $program --help" same "$(offers $program -)" \
			"$($program --help | sed -En 's/^ +(-., )?(-[[:alpha:]-]+) .*/\2/p' | sort -u)"
	done
}

# resolves_from TREE: with TREE laid over /usr, and this checkout hidden.
resolves_from() {
	local status=0
	install /dev/stdin "$work/daemon" <<-END
		#!/bin/bash
		exec unshare --mount sh -ec '
			mount -t overlay -o "ro,lowerdir=\$1/usr:/usr" installed /usr
			mount -t tmpfs hidden "\$2"
			cd / && exec /usr/sbin/ibacm -P' - ${1@Q} ${top@Q}
	END
	DAEMON=$work/daemon rig start &&
		prints 'dlid: 9'$'\n' rig run "$1/usr/bin/ib_acme" -f l -d 9 &&
		prints '"file": ?"[^"]*usr[^"]*lib[^"]*ibacm[^"]*libibacmp.so"' \
			rig run "$1/usr/sbin/ibacmctl" --json status || status=1
	rig stop
	return $status
}

# The archive's files become a repository, so that this also works on changes not yet committed.
from_source() {
	local origin=$work/origin clone=$work/clone root=$work/installed
	mkdir -p "$origin" "$root/etc/rdma"
	echo 'timeout 1' >"$root/etc/rdma/ibacm_opts.cfg"
	tar -C "$origin" --strip-components=1 -xf "$archive"
	git -C "$origin" init -q && git -C "$origin" add . &&
		git -C "$origin" -c user.name=test -c user.email=test@example.org commit -qm archive
	git clone -q "file://$origin" "$clone"

	check "the source archive, cloned, builds and installs" \
		make_in "$clone" install install-selinux DESTDIR="$root"
	check "it leaves /etc/rdma alone" same "$(cat "$root"/etc/rdma/*)" 'timeout 1'
	check "all can read what it installs" prints_nothing find "$root/usr" ! -perm -o=r
	rm -rf "$clone" "$origin"
	check "with the clone gone, it resolves a path" resolves_from "$root"
	check "make uninstall runs" make_in "$top" uninstall DESTDIR="$root"
	check "and leaves only the administrator's file" \
		same "$(find "$root" ! -type d -o -name 'ibacm*' -path "$root/*")" "$root/etc/rdma/ibacm_opts.cfg"
}

main() {
	local tree=$work/unpacked
	dpkg-deb --extract "$package" "$tree"
	check "lintian has no error or warning" lintian --allow-root --fail-on error,warning "$package"
	check "the package sorts above rdma-core's" \
		dpkg --compare-versions "$(dpkg-deb --field "$package" Version)" gt 9999
	check "and has no file in /etc/rdma" fails test -e "$tree/etc/rdma"
	binaries "$tree"
	units "$tree"
	completion "$tree"
	rig up 16
	check "installed from the package, it resolves a path" resolves_from "$tree"
	from_source
	rig down
}

top=$(realpath "$here/../..")
rm -rf "$work"
mkdir -p "$work"
main | tee "$work/report"
summarize "$work/report"
