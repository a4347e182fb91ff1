/* The one table of messages, and the sending and checking of a single packet. */
#ifndef IPC_MESSAGE_H
#define IPC_MESSAGE_H

#include <util/base.h>

#include "ipc/admin_messages.h"
#include "ipc/worker_calls.h"
#include "ipc/worker_messages.h"

enum {
	IPC_VERSION = 1
};

/* Who is listening, on which socket and in which phase. A message is valid only where listed. */
enum ipc_route {
	TO_WORKER = 1 << 0,
	FROM_STARTING_WORKER = 1 << 1, /* before its IPC_HELLO */
	FROM_NAMED_WORKER = 1 << 2,
	FROM_ANY_WORKER = FROM_STARTING_WORKER | FROM_NAMED_WORKER,
	WORKER_CALL = 1 << 3, /* on WORKER_FD_CALLS, one at a time */
	CALL_RESULT = 1 << 4,
	FROM_ADMIN = 1 << 5,
	TO_ADMIN = 1 << 6,
};

/* clang-format off */
/*	  type             body                 route                  fds */
#define IPC_MESSAGES(X) \
	X(OPEN_DEVICE,     ipc_open_device,     TO_WORKER,             0) \
	X(OPEN_PORT,       ipc_open_port,       TO_WORKER,             0) \
	X(OPEN_ENDPOINT,   ipc_open_endpoint,   TO_WORKER,             0) \
	X(ADD_ADDRESS,     ipc_add_address,     TO_WORKER,             0) \
	X(CLOSE,           ipc_number,          TO_WORKER,             0) /* an id; children first */ \
	X(REREGISTER,      ipc_reregister,      TO_WORKER,             0) /* also gets DONE */ \
	X(RESOLVE,         ipc_resolve,         TO_WORKER,             0) \
	X(PING,            ipc_empty,           TO_WORKER,             0) \
	X(LOG_LEVEL,       ipc_number,          TO_WORKER,             0) \
	X(NEIGHBOUR,       ipc_neighbour,       TO_WORKER,             0) \
	X(CACHE_LIST,      ipc_cache_request,   TO_WORKER,             0) \
	X(CACHE_FLUSH,     ipc_cache_request,   TO_WORKER,             0) \
	X(PROBE_SA,        ipc_number,          TO_WORKER,             0) /* a port's id */ \
	X(RELOAD_FILES,    ipc_empty,           TO_WORKER,             0) /* gets DONE, with id 0 */ \
	X(HELLO,           ipc_hello,           FROM_STARTING_WORKER,  0) \
	X(FATAL,           ipc_text,            FROM_ANY_WORKER,       0) /* why it is about to exit */ \
	X(BLOCKED,         ipc_number,          FROM_ANY_WORKER,       0) /* a system call's number */ \
	X(SHM_TOO_LARGE,   ipc_empty,           FROM_ANY_WORKER,       0) /* it got EFBIG */ \
	X(LOG,             ipc_text,            FROM_ANY_WORKER,       0) \
	X(DONE,            ipc_done,            FROM_NAMED_WORKER,     0) \
	X(PONG,            ipc_empty,           FROM_NAMED_WORKER,     0) \
	X(ANSWER,          ipc_answer,          FROM_NAMED_WORKER,     0) \
	X(REVOKE,          ipc_revoke,          FROM_NAMED_WORKER,     0) \
	X(SA_STATISTICS,   sa_statistics,       FROM_NAMED_WORKER,     0) \
	X(PROGRESS,        ipc_empty,           FROM_ANY_WORKER,       0) /* through a large file */ \
	X(SA_STATUS,       ipc_sa_status,       FROM_NAMED_WORKER,     0) \
	X(ENDPOINT_STATUS, ipc_endpoint_status, FROM_NAMED_WORKER,     0) \
	X(EVENT,           ipc_event,           FROM_NAMED_WORKER,     0) \
	X(FIND_NEIGHBOUR,  ipc_neighbour,       FROM_NAMED_WORKER,     0) \
	X(CACHE_PAGE,      ipc_cache_page,      FROM_NAMED_WORKER | TO_ADMIN, 0) \
	X(OPEN_UVERBS,     ipc_number,          WORKER_CALL,           0) /* a device's id */ \
	X(OPEN_UMAD,       ipc_number,          WORKER_CALL,           0) /* a port's id */ \
	X(OPEN_DATA_FILE,  ipc_number,          WORKER_CALL,           0) /* enum data_file */ \
	X(OPEN_RAW_UMAD,   ipc_raw_umad,        WORKER_CALL,           0) \
	X(OPEN_SHM,        ipc_shared_memory,   WORKER_CALL,           0) \
	X(UNLINK_SHM,      ipc_shared_memory,   WORKER_CALL,           0) \
	X(SET_QKEY,        ipc_set_qkey,        WORKER_CALL,           1) \
	X(RESULT,          ipc_result,          CALL_RESULT,           0) \
	X(ADMIN_COMMAND,   admin_command,       FROM_ADMIN,            0) \
	X(ADMIN_DAEMON,    admin_daemon,        TO_ADMIN,              0) \
	X(ADMIN_PROVIDER,  admin_provider,      TO_ADMIN,              0) \
	X(ADMIN_PORT,      admin_port,          TO_ADMIN,              0) \
	X(ADMIN_ENDPOINT,  admin_endpoint,      TO_ADMIN,              0) \
	X(ADMIN_ADDRESS,   admin_address,       TO_ADMIN,              0) \
	X(ADMIN_ANSWER,    admin_answer,        TO_ADMIN,              0) \
	X(ADMIN_CLIENT,    admin_client,        TO_ADMIN,              0) \
	X(ADMIN_EVENT,     admin_event,         TO_ADMIN,              0) \
	X(ADMIN_SETTING,   admin_setting,       TO_ADMIN,              0) \
	X(ADMIN_NOTE,      ipc_text,            TO_ADMIN,              0) \
	X(ADMIN_DONE,      admin_done,          TO_ADMIN,              0)

enum ipc_type {
#define X(type, body, route, fds) IPC_##type,
	IPC_MESSAGES(X)
#undef X
	IPC_TYPE_COUNT
};

#define X(type, body, route, fds) typedef struct body ipc_body_##type;
IPC_MESSAGES(X)
#undef X

struct ipc_header {
	uint32_t version;
	uint32_t type;
};

/* The body of a message of type IPC_X is the member X. */
struct ipc_message {
	struct ipc_header header;
	union {
#define X(type, body, route, fds) struct body type;
		IPC_MESSAGES(X)
#undef X
	};
};
/* clang-format on */

/*
 * Declares `name`, the body of a message, with its padding zeroed too: an initializer does not
 * promise that, and the bytes go to a less trusted process.
 */
#define IPC_BODY(type, name)  \
	ipc_body_##type name; \
	memset(&(name), 0, sizeof(name))

/* Expands to a type and a body as two arguments, and does not compile if they do not match. */
#define IPC(type, body) \
	IPC_##type, _Generic((body), ipc_body_##type * : (body), const ipc_body_##type * : (body))

const char *ipc_type_name(enum ipc_type type);
size_t ipc_body_size(enum ipc_type type);

/*
 * Checks a packet against the table, and terminates every text field in it. Fails with
 * -EPROTONOSUPPORT for another version, and -EBADMSG for anything else that is wrong.
 */
int ipc_check(struct ipc_message *message, size_t size, unsigned fd_count, enum ipc_route route);

/* `fd` is -1 unless the type has one, and stays the caller's. Async-signal-safe. */
int ipc_send(int socket, enum ipc_type type, const void *body, int fd);

/*
 * Receives and checks one message, and sets `*fd` to its descriptor, now the caller's, or -1.
 * Fails as ipc_check() does, with -EPIPE at the end, and with -EAGAIN on an idle non-blocking
 * socket.
 */
int ipc_receive(int socket, enum ipc_route route, struct ipc_message *message, int *fd);

/* Returns the descriptor that is waiting on a socket, or -ENOENT. */
int ipc_receive_file(int socket);

#endif
