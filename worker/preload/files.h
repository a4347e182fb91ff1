/* The options and the two preload files, as a provider sees them. */
#ifndef WORKER_PRELOAD_FILES_H
#define WORKER_PRELOAD_FILES_H

#include <stdio.h>

#include "ipc/worker_calls.h"

/* Reads WORKER_FD_OPTIONS into worker.options. */
int files_read_options(void);
FILE *files_open_options(void);

/* NULL unless the options say to preload from such a file. */
const char *data_file_path(enum data_file which);
/* Returns a descriptor, or -ESRCH if `path` is not that of a preload file. */
int data_file_open(const char *path);
/* Takes over `fd`. Reading the stream tells the broker that the worker is busy, not frozen. */
FILE *data_file_stream(int fd);

#endif
