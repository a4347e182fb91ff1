# Directories, tools and flags. Any of them can be set on the command line.
VERSION := 1.0.0
BUILD ?= build

prefix ?= /usr
exec_prefix ?= $(prefix)
bindir ?= $(exec_prefix)/bin
sbindir ?= $(exec_prefix)/sbin
libexecdir ?= $(exec_prefix)/libexec
sysconfdir ?= /etc
includedir ?= $(prefix)/include
datarootdir ?= $(prefix)/share
mandir ?= $(datarootdir)/man
docdir ?= $(datarootdir)/doc/ibacm

MULTIARCH := $(shell $(CC) -print-multiarch 2>/dev/null)
SYSTEM_LIB := $(if $(MULTIARCH),lib/$(MULTIARCH),$(if $(wildcard /usr/lib64/libc.so*),lib64,lib))
libdir ?= $(exec_prefix)/$(SYSTEM_LIB)

PKG_CONFIG ?= pkg-config
# Expanded in recipes, so that a target which installs the libraries can be followed by a build.
library_flags = $$($(PKG_CONFIG) --cflags $(1) | sed 's/-I/-isystem /g')
library_links = $$($(PKG_CONFIG) --libs $(1))

CFLAGS ?= -O2 -g
# Before version 10, gcc's -Wconversion objects to any arithmetic on a narrow type, such as +=.
OLD_GCC := $(filter 7 7.% 8 8.% 9 9.%,$(shell $(CC) -dumpversion 2>/dev/null))
WARNINGS := -Wall -Wextra $(if $(OLD_GCC),,-Wconversion) -Wshadow -Wstrict-prototypes \
	-Wmissing-prototypes -Wformat=2 -Wvla
# For the tests that build on other platforms.
STRICT := CFLAGS='-O2 -g -Werror'
LANGUAGE := -std=gnu11 -D_GNU_SOURCE
HARDENING := -U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=2 -fstack-protector-strong \
	-fstack-clash-protection -fPIC
# With -fPIC alone, no function that other files can call is inlined.
CODE := -fno-semantic-interposition -fno-plt
LINK_HARDENING := -Wl,-z,relro,-z,now,-z,noexecstack -Wl,--as-needed

# A provider sees the public headers only, as a vendor's would.
PROVIDER_INCLUDES := -Iinclude
INCLUDES = -Iinclude -I. -I$(BUILD) $(call library_flags,libnl-route-3.0 $(CTL_LIBRARIES))

Q := $(if $(V),,@)
say = $(if $(V),,@printf '  %-6s %s\n' $(1) $(2))
