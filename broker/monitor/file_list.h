/* What root's options allow, as the reader lists it for the monitor, which parses nothing. */
#ifndef BROKER_MONITOR_FILE_LIST_H
#define BROKER_MONITOR_FILE_LIST_H

#include <limits.h>

#include "ipc/grants.h"

/* The provider with index N is FILE_PROVIDERS + N. */
enum file_index {
	FILE_LOG,
	FILE_HOSTS,
	FILE_ROUTES,
	FILE_PROVIDERS
};

struct listed_file {
	char path[PATH_MAX]; /* absolute, or "" if the options name none */
	struct provider_grants grants;
	bool may_have_qkey;
};

struct file_list {
	int32_t umad_debug_level;
	struct listed_file files[];
};

/* The memory files that the reader fills. */
enum reader_fd {
	READER_FD_FILE_LIST = 3,  /* a struct file_list, sealed */
	READER_FD_WORKER_OPTIONS, /* sealed */
	READER_FD_SNAPSHOT,	  /* the configuration, for the broker */
};

#endif
