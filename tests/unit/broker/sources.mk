UNIT_SOURCES_broker := $(addprefix broker/,client_codec.c inbox.c kernel_codec.c lease.c log.c \
	pinned_path.c quota.c stall_guard.c)
UNIT_LIBRARIES_broker := libnl-3.0
