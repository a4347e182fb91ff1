/*
 * The real request path on a made-up host with two rails. Rail N is port N + 1 with interface
 * N + 1 and the address 10.0.0.(N + 1). The clock moves only when told to.
 */
#ifndef TESTS_UNIT_ANSWERING_WORLD_H
#define TESTS_UNIT_ANSWERING_WORLD_H

#include <criterion/criterion.h>

#include "broker/host/route.h"
#include "broker/resolve/request.h"
#include "broker/workers/binding.h"

enum {
	RAILS = 2,
	NEIGHBOUR_GUID = 9
};

extern struct provider worker;
extern struct port ports[RAILS];
extern struct route route; /* to any destination */
extern bool event_is_unread;
extern uint16_t neighbour_state; /* NUD_*, of the kernel's entry for any address */
extern const struct address *solicited_from;

void world_start(void);
void world_wait(uint64_t duration_ms);
/* The next message that the worker has been sent, if it is of this type. */
bool worker_receives(enum ipc_type type, struct ipc_message *message);

#endif
