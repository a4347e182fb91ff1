/*
 * Reading root's files. The daemon does so itself at its start. For a reload the monitor runs this
 * program as the reader, a process that is root but has no capabilities, and ends when it is done.
 */
#ifndef BROKER_READER_H
#define BROKER_READER_H

#include "ipc/config/snapshot.h"

/* Puts in the environment what a later reader must know of this process's start. */
int reader_prepare(void);
_Noreturn void reader_main(void);

/* Fills and seals the two memory files that tell the monitor what it may open and pass on. */
int reader_write_for_monitor(const struct config_snapshot *snapshot, int file_list,
			     int worker_options);
/* Whether any of the files is one that root needs a capability to read again. */
bool reader_has_private_files(int file_list);

#endif
