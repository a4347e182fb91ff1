/* What the monitor's files share. Functions return 0 or a negative errno. */
#ifndef BROKER_MONITOR_MONITOR_H
#define BROKER_MONITOR_MONITOR_H

#include <errno.h>

#include "broker/monitor/file_list.h"
#include "broker/monitor/messages.h"

enum {
	BROKER_SOCKET = STDIN_FILENO,
	MAX_CHILDREN = 80, /* workers, their errands, those that are slow to die, and the reader */
};

extern struct monitor_setup setup;
extern int setup_fds[SETUP_FD_COUNT];

struct child {
	pid_t pid; /* kept until it is reaped, so that it cannot be another process's */
	uint32_t id;
	/* The rest is for a worker. It keeps what root's options granted at its start. */
	bool is_worker;
	int files; /* the socket for its descriptors, on which it cannot send */
	struct provider_grants grants;
	bool may_have_qkey;
	char shm_names[SHM_MAX_OBJECTS][SHM_NAME_SIZE]; /* that it has made */
};
extern struct child children[MAX_CHILDREN];

/* One request in progress. Its descriptors are closed once the reply has gone. */
struct call {
	struct monitor_request request;
	struct child *worker; /* NULL unless the request names one that exists */
	int given_fd;
	struct monitor_reply reply;
	int reply_fds[2];
	size_t reply_fd_count;
};

/* Turns a system call's -1 into a negative errno. */
static inline int or_errno(ssize_t result)
{
	return result < 0 ? -errno : (int)result;
}

#define X(type, handler, fds) int handler(struct call *call);
MONITOR_REQUESTS(X)
#undef X

/* requests.c. Serves one. -EPIPE at the end of the file, -EBADMSG if it does not fit the table. */
int request_serve(void);
/* These two take over a descriptor, or pass on the error if it is negative. */
int give_to_broker(struct call *call, int fd);
int give_to_worker(const struct call *call, int fd);
/* Tells the broker why this process, which request `id` started, is about to end. */
void report_failure(uint32_t id, const char *step, int error);

/* files.c. A configuration is what one run of the reader wrote. */
struct configuration {
	int file_list;
	int worker_options;
};
extern struct configuration in_force;
void configuration_child_ended(pid_t pid, int status);
int file_find(const struct configuration *from, uint64_t index, struct listed_file *file);
int file_open_regular(const char *path);

/* children.c. An errand is a child that runs `job`, and exits with its errno. */
int errand_start(struct call *call, int (*job)(struct call *call));
int reader_start(struct call *call, const int fds[3]);
struct child *worker_find(uint32_t id);
int children_reap(void);
/* Returns how many have yet to be reaped. */
size_t children_kill(void);

/* shared_memory.c */
void shm_inherit(struct child *worker);
void shm_remove(const struct child *worker);

/* confine.c */
int capabilities_limit(uint32_t *kept);
int filter_load(void);

#endif
