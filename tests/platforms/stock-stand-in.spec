# The files and the scripts of the ibacm that Red Hat builds from rdma-core, with no real program.
Name:    ibacm
Version: 48.0
Release: 1
Summary: A stand-in for rdma-core's ibacm
License: BSD-2-Clause

%description
Only the names of its files are those of the real package.

%global files_of_stock %{_bindir}/ib_acme %{_sbindir}/ibacm %{_libdir}/ibacm/libibacmp.so \\\
	%{_prefix}/lib/systemd/system/ibacm.service %{_prefix}/lib/systemd/system/ibacm.socket \\\
	%{_mandir}/man1/ib_acme.1 %{_mandir}/man7/ibacm.7 %{_mandir}/man7/ibacm_prov.7 \\\
	%{_mandir}/man8/ibacm.8 %{_docdir}/rdma-core/ibacm.md

%install
for file in %{files_of_stock} %{_sysconfdir}/rdma/ibacm_opts.cfg; do
	echo '# stock' | install -D -m 644 /dev/stdin %{buildroot}$file
done

%post
[ "$1" != 1 ] || systemctl --no-reload preset ibacm.service

%preun
[ "$1" != 0 ] || systemctl --no-reload disable --now ibacm.service

%postun
[ "$1" = 0 ] || systemctl try-restart ibacm.service

%files
%config(noreplace) %{_sysconfdir}/rdma/ibacm_opts.cfg
%{_bindir}/*
%{_sbindir}/*
%{_libdir}/ibacm/
%{_prefix}/lib/systemd/system/*
%{_mandir}/man*/*
%{_docdir}/rdma-core/*
