# The Debian package, the source archive and the RPM, all under $(BUILD).
PACKAGE_TOOLS = dpkg-dev binutils $(SELINUX_PACKAGES)
SOURCE_DATE_EPOCH ?= $(shell git log -1 --format=%ct 2>/dev/null || date -r Makefile +%s)

# The name is Debian's own, and the epoch sorts this above every version that rdma-core will have.
DEB_VERSION ?= $(VERSION)
DEB_MAINTAINER ?= ibacm authors <ibacm@example.org>
deb_file = $(BUILD)/ibacm_$(1)_$(shell dpkg --print-architecture).deb
DEB = $(call deb_file,$(DEB_VERSION))
DEB_WORK = $(BUILD)/deb/$(DEB_VERSION)
DIST := $(BUILD)/ibacm-$(VERSION).tar.gz
DIST_FILES := Makefile LICENSE $(wildcard README.md .ci .clang-format .clang-tidy .gitignore \
	broker docs etc include ipc mk prov selinux tests worker)

.PHONY: deb deps-package dist rpm
deps-package:
	@mk/scripts/install-packages $(BUILD_PACKAGES) $(PACKAGE_TOOLS)

deb: deps-package ## build the Debian package
	$(Q)rm -rf $(DEB_WORK)
	+@$(SUBMAKE) install install-selinux DESTDIR=$(DEB_WORK)/debian/ibacm prefix=/usr \
		VERSION='$(DEB_VERSION)' sysconfdir=/etc systemdsystemunitdir=/lib/systemd/system
	$(Q)SOURCE_DATE_EPOCH=$(SOURCE_DATE_EPOCH) mk/packaging/debian/build $(DEB_WORK) 1:$(DEB_VERSION) \
		'$(DEB_MAINTAINER)' $(DEB)
	@echo 'Built $(DEB)'

dist: ## build the source archive
	@mkdir -p $(BUILD)
	$(Q)tar --create --file $(DIST) --use-compress-program='gzip -9n' --sort=name \
		--owner=0 --group=0 --numeric-owner --mode=u+w,go=rX --mtime=@$(SOURCE_DATE_EPOCH) \
		--exclude=__pycache__ --exclude-backups --transform='flags=r;s|^|ibacm-$(VERSION)/|' \
		$(DIST_FILES)
	@echo 'Built $(DIST)'

rpm: dist ## build the RPM, on a system that has rpmbuild and the spec's BuildRequires
	$(Q)env -u MAKEFLAGS rpmbuild -bb mk/packaging/ibacm.spec --define '_topdir $(abspath $(BUILD))/rpm' \
		--define '_sourcedir $(abspath $(BUILD))' --define 'ibacm_version $(VERSION)' $(RPMFLAGS)
