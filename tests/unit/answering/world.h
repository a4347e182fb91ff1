/*
 * The real request path on a made-up host with two rails. Rail N is port N + 1 with interface
 * N + 1 and the address 10.0.0.(N + 1). The clock moves only when told to.
 */
#ifndef TESTS_UNIT_ANSWERING_WORLD_H
#define TESTS_UNIT_ANSWERING_WORLD_H

#include <criterion/criterion.h>

#include "broker/clients/request.h"
#include "broker/host/route.h"
#include "broker/workers/binding.h"

enum {
	RAILS = 2,
	NEIGHBOURS = 4096
};

extern struct provider worker;
extern struct port ports[RAILS];
extern struct route route; /* to any destination */
extern bool event_is_unread;
/* The NUD_* state of the kernel's entry for 10.1.0.0 + N. */
extern uint16_t neighbour_states[NEIGHBOURS];

void world_start(void);
void world_wait(uint64_t duration_ms);
/* The next message that the worker has been sent, if it is of this type. */
bool worker_receives(enum ipc_type type, struct ipc_message *message);
struct acm_key neighbour_ip(unsigned number);

#endif
