# `make rpm` builds this, and passes the version.
Name:           ibacm
# Sorts above every ibacm of rdma-core, which this replaces.
Epoch:          1
Version:        %{ibacm_version}
Release:        1%{?dist}
Summary:        InfiniBand address and route resolution, with confined providers
License:        BSD-2-Clause
Source0:        ibacm-%{version}.tar.gz

BuildRequires:  gcc make selinux-policy-devel
BuildRequires:  pkgconfig(libibverbs) pkgconfig(libibumad) pkgconfig(libseccomp)
BuildRequires:  pkgconfig(libcap-ng) pkgconfig(libnl-route-3.0) pkgconfig(json-c)
BuildRequires:  pkgconfig(smartcols)
Requires:       rdma-core
Requires(post): systemd coreutils grep
Requires(preun): systemd grep
Requires(postun): systemd grep
# Where a system has SELinux, its policy must be there before the module is loaded.
OrderWithRequires: policycoreutils selinux-policy-targeted

%description
Resolves names, IP addresses, GIDs and LIDs to InfiniBand paths for librdmacm
and the kernel, and caches the answers to spare the subnet manager.

It replaces the ibacm of rdma-core, and takes the same files, clients and
providers. Providers run in sandboxed processes without privileges, and
clients stay connected when the service restarts.

%global unitdir %{_prefix}/lib/systemd/system
# rdma-core-devel owns acm.h and acm_prov.h in the usual place, so these get a folder of their own.
%global directories prefix=%{_prefix} sbindir=%{_sbindir} libdir=%{_libdir} \\\
	libexecdir=%{_libexecdir} sysconfdir=%{_sysconfdir} includedir=%{_includedir}/ibacm

%prep
%autosetup

%build
%{?set_build_flags}
%make_build all selinux %{directories}

%install
make install install-selinux DESTDIR=%{buildroot} %{directories}
chmod 755 %{buildroot}%{_libdir}/ibacm/*.so
install -D -m 644 /dev/null %{buildroot}%{_sysconfdir}/rdma/ibacm_opts.cfg

# The scripts call systemctl themselves, since the macros of systemd know only one kind of upgrade.
%global systemd_runs test -d /run/systemd/system
# During an upgrade, the unit on disk is the successor's. Only ours can take connections over.
%global successor_is_ours grep -qs ^FileDescriptorStoreMax %{unitdir}/ibacm.service

%post
systemd-sysusers ibacm.conf || :
# A program that connected as the old daemon ended would be killed. The new one makes its own.
[ "$1" = 1 ] || [ -L /run/ibacm.sock ] || rm -f /run/ibacm.sock
%{_libexecdir}/ibacm/selinux-module load || :
[ "$1" != 1 ] || systemctl --no-reload preset ibacm.service ibacm.socket >/dev/null 2>&1 || :
! %{systemd_runs} || systemctl daemon-reload || :

# The sockets that are open are still those of rdma-core's unit. The service restarts with them.
%triggerpostun -- ibacm < 1:0
! %{systemd_runs} || systemctl try-restart ibacm.socket || :

# So are those of an older unit of ours, which has a link in place of librdmacm's socket.
%posttrans
[ ! -L /run/ibacm.sock ] || systemctl try-restart ibacm.socket || :

# Nothing may run in the module's domains when it is unloaded.
%preun
[ "$1" = 0 ] || ! %{successor_is_ours} || exit 0
running=
if %{systemd_runs}; then
	for unit in ibacm.socket ibacm.service; do
		! systemctl --quiet is-active $unit || running="$running $unit"
	done
	systemctl stop ibacm-metrics.timer ibacm.socket ibacm.service || :
fi
systemctl --no-reload --quiet disable ibacm-metrics.timer || :
%{_libexecdir}/ibacm/selinux-module unload || :
if [ "$1" = 0 ]; then
	systemctl --no-reload --quiet disable ibacm.socket ibacm.service || :
elif [ -n "$running" ]; then
	{ systemctl daemon-reload && systemctl start $running; } || :
fi

# A restart of the service alone keeps the sockets and the stored connections.
%postun
%{systemd_runs} || exit 0
systemctl daemon-reload || :
! %{successor_is_ours} || systemctl try-restart ibacm.service || :

%files
%license LICENSE
%{_bindir}/ib_acme
%{_sbindir}/ibacm
%{_sbindir}/ibacmctl
%{_libexecdir}/ibacm/
%{_libdir}/ibacm/
%{_includedir}/ibacm/
%{unitdir}/ibacm.service
%{unitdir}/ibacm.socket
%{unitdir}/ibacm-metrics.service
%{unitdir}/ibacm-metrics.timer
%{_datadir}/ibacm/
%{_prefix}/lib/sysusers.d/ibacm.conf
# The package of rdma-core owns this, and rpm would take it away with that package.
%ghost %config(noreplace,missingok) %{_sysconfdir}/rdma/ibacm_opts.cfg
%config(noreplace) %{_sysconfdir}/logrotate.d/ibacm
%{_datadir}/bash-completion/completions/*
%{_datadir}/selinux/packages/ibacm_privsep.pp
%{_datadir}/selinux/devel/include/contrib/ibacm_privsep.if
%doc %{_datadir}/doc/ibacm/
%{_mandir}/man*/*
