FUZZ_SOURCES_monitor := $(filter-out %/main.c %/confine.c %/kernel_replies.c,$(MONITOR_SOURCES))
FUZZ_LIBRARIES_monitor := libcap-ng
FUZZ_LDFLAGS_monitor := $(addprefix -Xlinker --wrap=,open stat access fork kill waitpid ioctl \
	lstat unlink fchmod errand_start)
