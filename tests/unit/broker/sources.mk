UNIT_SOURCES_broker := $(addprefix broker/,clients/client_codec.c clients/inbox.c clients/kernel_codec.c clients/lease.c log.c \
	pinned_path.c clients/quota.c clients/stall_guard.c)
UNIT_LIBRARIES_broker := libnl-3.0
