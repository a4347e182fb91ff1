/*
 * The broker's calls to ibacm-monitor, for what needs root. None waits. The monitor takes them in
 * order, and a call is finished when it has been answered and its child, if any, has ended.
 */
#ifndef BROKER_BASE_MONITOR_LINK_H
#define BROKER_BASE_MONITOR_LINK_H

#include "broker/monitor/messages.h"

struct monitor_result {
	int error;  /* a negative errno, from the monitor or as an errand's exit status; or 0 */
	pid_t pid;  /* of the child, or 0 */
	int status; /* of the child, as from waitpid() */
	int fds[2]; /* closed afterwards, unless they are taken */
	uint32_t umad_agent;
	bool gets_reports;
	char failure[sizeof(((struct monitor_reply *)0)->failure)]; /* why a child did not run */
};

/* Zeroed, with the callbacks set, a call is ready for use. They come on a later turn. */
struct monitor_call {
	/* May be NULL. The call's child now exists. */
	void (*started)(struct monitor_call *call, struct monitor_result *result);
	void (*finished)(struct monitor_call *call, struct monitor_result *result);

	bool is_open;
	struct monitor_request request; /* with its id filled in */
	struct monitor_result result;
	LIST_ENTRY(monitor_call) link;
};

/* Cancels what `call` was used for before. A NULL call has no result. `fd` stays the caller's. */
void monitor_ask(struct monitor_call *call, const struct monitor_request *request, int fd);
/* Has the call's child killed, which finishes the call. */
void monitor_kill(const struct monitor_call *call);
/* The same, but no callback follows. Neither does anything to a call that is not open. */
void monitor_cancel(struct monitor_call *call);

/* True while the monitor has left a call unanswered for a second. */
bool monitor_is_overdue(void);
/* Once this is false, its children have died too, and no call will finish. */
bool monitor_is_running(void);

/* Takes over the socket of a monitor that has been sent its set-up, and waits for its answer. */
int monitor_adopt(pid_t pid, int socket);
/* For the start, before anything is served: waits a while for the answers to all calls so far. */
void monitor_await_answers(void);
/* Has the monitor end its children and remove the daemon's names from /run, and waits for that. */
void monitor_stop(void);

#endif
