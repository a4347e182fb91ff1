# `make rpm` builds this, and passes the version.
Name:           ibacm
# Sorts above every ibacm of rdma-core, which this replaces.
Epoch:          1
Version:        %{ibacm_version}
Release:        1%{?dist}
Summary:        InfiniBand address and route resolution, with confined providers
License:        BSD-2-Clause
Source0:        ibacm-%{version}.tar.gz

BuildRequires:  gcc make selinux-policy-devel systemd-rpm-macros
BuildRequires:  pkgconfig(libibverbs) pkgconfig(libibumad) pkgconfig(libseccomp)
BuildRequires:  pkgconfig(libcap-ng) pkgconfig(libnl-route-3.0) pkgconfig(json-c)
Requires:       rdma-core
Requires(post): systemd
Requires(preun): systemd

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

%post
systemd-sysusers ibacm.conf || :
%{_libexecdir}/ibacm/selinux-module load || :
%{?systemd_post:%systemd_post ibacm.service ibacm.socket}

%preun
%{?systemd_preun:%systemd_preun ibacm-metrics.timer ibacm.socket ibacm.service}
[ "$1" != 0 ] || %{_libexecdir}/ibacm/selinux-module unload || :

# A restart keeps the stored connections.
%postun
%{?systemd_postun_with_restart:%systemd_postun_with_restart ibacm.service}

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
%config(noreplace) %{_sysconfdir}/logrotate.d/ibacm
%{_datadir}/bash-completion/completions/*
%{_datadir}/selinux/packages/ibacm_privsep.pp
%{_datadir}/selinux/devel/include/contrib/ibacm_privsep.if
%doc %{_datadir}/doc/ibacm/
%{_mandir}/man*/*
