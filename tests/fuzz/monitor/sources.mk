FUZZ_SOURCES_monitor := $(filter-out %/main.c %/confine.c,$(MONITOR_SOURCES))
FUZZ_LIBRARIES_monitor := libcap-ng
FUZZ_LDFLAGS_monitor := $(addprefix -Xlinker --wrap=,open stat access fork kill waitpid ioctl \
	socket sendto recv lstat unlink fchmod)
