/* What the daemon's start and ibacm-reader share. */
#ifndef BROKER_READER_READER_H
#define BROKER_READER_READER_H

#include "broker/config/snapshot.h"

/*
 * The start leaves these in the environment, which the monitor passes on. The daemon leaves its
 * working directory, and an upgrade may replace its program. A file that is unset is the default.
 */
#define READER_START_DIRECTORY "IBACM_START_DIRECTORY"
#define READER_PROVIDER_DIRECTORY "IBACM_PROVIDER_DIRECTORY"
#define READER_OPTIONS_FILE "IBACM_OPTIONS_FILE"
#define READER_ADDRESS_FILE "IBACM_ADDRESS_FILE"
#define READER_DEFAULT_LOG "IBACM_DEFAULT_LOG"
#define READER_UID "IBACM_READER_UID"
#define READER_GID "IBACM_READER_GID"

/* Fills and seals the two memory files that tell the monitor what it may open and pass on. */
int file_list_write(const struct config_snapshot *snapshot, const char *default_log, int file_list,
		    int worker_options);

#endif
