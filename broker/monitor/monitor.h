/* What the monitor's files share. Functions return 0 or a negative errno. */
#ifndef BROKER_MONITOR_MONITOR_H
#define BROKER_MONITOR_MONITOR_H

#include <errno.h>

#include "broker/monitor/messages.h"

extern struct monitor_setup setup;
extern int setup_fds[SETUP_FD_COUNT];
extern char **reader_command;

/* One request in progress. Its descriptors are closed once the reply has gone. */
struct call {
	int given_fd;
	struct monitor_reply reply;
	int reply_fds[2];
	size_t reply_fd_count;
};

/* Adds a descriptor to the reply, or passes on the error if it is negative. */
static inline int reply_with(struct call *call, int fd)
{
	if (fd >= 0)
		call->reply_fds[call->reply_fd_count++] = fd;
	return MIN(fd, 0);
}

/* Turns a system call's -1 into a negative errno. */
static inline int or_errno(ssize_t result)
{
	return result < 0 ? -errno : (int)result;
}

#define X(type, handler, body, fds, has_reply) int handler(const struct body *, struct call *);
MONITOR_REQUESTS(X)
#undef X

/* requests.c. Serves one. -EPIPE at the end of the file, -EBADMSG if it does not fit the table. */
int request_serve(int socket);

/* files.c. A configuration is what one run of the reader wrote. */
struct configuration {
	int file_list;
	int worker_options;
};
extern struct configuration in_force;
void configuration_child_ended(pid_t pid, int status);
int file_find(uint64_t index, struct listed_file *file);
int file_open_regular(const char *path);

/* children.c */
int reader_start(const int fds[3], struct call *call);
void child_kill(pid_t pid);
int children_reap(void);
/* Returns how many have yet to be reaped. */
size_t children_kill(void);
/* Tells the broker why this process is about to end. */
void report_failure(int events, const char *step, int error);

/* shared_memory.c. Removes what the slot's last worker made, and gives the next one `prefix`. */
void shm_reassign(uint32_t slot, const char *prefix);

/* confine.c */
int capabilities_limit(uint32_t *kept);
int filter_load(void);

#endif
