/* What needs root or a capability, and so is asked of ibacm-monitor. */
#ifndef BROKER_PRIVILEGED_H
#define BROKER_PRIVILEGED_H

#include "broker/monitor/messages.h"
#include "ipc/worker_messages.h"

/* Returns a fresh file of the node /dev/infiniband/uverbsN. */
int privileged_open_uverbs(const char *node);

/* Returns a port's umad file, and fills in `agent` and `gets_reports`. -ENOPKG without ib_umad. */
int privileged_open_umad(const char *adapter, uint8_t port, bool wants_reports,
			 struct ipc_open_port *call);

/* Returns a port's umad file with no agent. */
int privileged_open_raw_umad(const char *adapter, uint8_t port);

/* For the worker `pid`, within the prefix that it was granted. The first returns a descriptor. */
int privileged_open_shm(pid_t pid, const struct ipc_shared_memory *object);
int privileged_unlink_shm(pid_t pid, const struct ipc_shared_memory *object);

/* Sets the peer protocol's Q_Key, and nothing else, on a QP in someone else's file of `node`. */
int privileged_set_qkey(const char *node, int fd, uint32_t qp_handle);

/* Returns the log, to append to, or a preload file, as the configuration in force names it. */
int privileged_open_file(enum file_index which);

/*
 * Has the reader read the files afresh. Unless this fails, `done` later gets a file for
 * config_snapshot_read(), which it must close, or an error. A second call cancels the first.
 */
int privileged_read_config(void (*done)(int snapshot));
/* Puts what was last read in force. Calling it again goes back, until the next reading. */
int privileged_swap_config(void);
/* Acts on the end of a child, if that child is the reader. */
bool privileged_reader_ended(pid_t pid, int status, const char *failure);

/*
 * Starts a worker for one of config.providers.files, and returns its pid. The caller gets the
 * other ends of its WORKER_FD_EVENTS and WORKER_FD_CALLS.
 */
pid_t privileged_start_worker(size_t provider_file, int sockets[2]);
void privileged_end_worker(pid_t pid);

#endif
