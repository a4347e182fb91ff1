/* An endpoint's own addresses, and telling peers of those that come and go. */
#ifndef IBACMP_OWN_ADDRESSES_H
#define IBACMP_OWN_ADDRESSES_H

#include <util/rate_limit.h>

#include "common.h"

TAILQ_HEAD(own_queue, own_address);

struct own_address {
	struct table_link link;
	TAILQ_ENTRY(own_address) place;
	struct own_queue *queue; /* while it is to be announced */
	uint64_t due_ms;
	struct endpoint *endpoint;
	struct acm_key key;
	size_t uses;
};

struct own_addresses {
	struct table table;
	struct own_queue unannounced, repeats;
	struct acm_key withdrawn; /* the last one */
	unsigned int withdrawals_left;
	uint64_t withdrawal_sent_ms;
	struct rate_limit limit;
	struct acm_timer *timer;
	bool has_announced;
};

int own_addresses_init(struct endpoint *endpoint);
/* Sends a withdrawal that is still owed. */
void own_addresses_destroy(struct endpoint *endpoint);
/* NULL if memory is short. */
struct own_address *own_address_add(struct endpoint *endpoint, const struct acm_key *key);
void own_address_remove(void *address_context);
struct own_address *own_address_find(struct endpoint *endpoint, const struct acm_key *key);
/* Sends what is due, as far as the rate allows. */
void own_addresses_announce(void *endpoint_context);

#endif
