/*
 * Datagrams get lost, so everything is sent twice. One withdrawal covers any number of addresses,
 * since it makes peers ask again for all that they know of this port.
 */
#include "own_addresses.h"

#include "endpoint.h"

#define OWN(item) CONTAINER_OF(item, struct own_address, link)

enum {
	COPIES = 2,
	REPEAT_MS = 1000,
	WITHDRAWAL_INTERVAL_MS = 100,
	BURST = 16,
	/* Past the burst, this many a second from one endpoint, and from all of a subnet's. */
	ENDPOINT_RATE = 200,
	SUBNET_RATE = 100000,
};

static uint64_t own_hash(const struct table_link *link)
{
	return address_hash(&OWN(link)->key);
}

struct own_address *own_address_find(struct endpoint *endpoint, const struct acm_key *key)
{
	TABLE_FOREACH_MATCH(link, &endpoint->own.table, address_hash(key))
		if (key_equal(&OWN(link)->key, key))
			return OWN(link);
	return NULL;
}

static void own_move(struct own_address *address, struct own_queue *queue, uint64_t due_ms)
{
	if (address->queue)
		TAILQ_REMOVE(address->queue, address, place);
	if (queue)
		TAILQ_INSERT_TAIL(queue, address, place);
	address->queue = queue;
	address->due_ms = due_ms;
}

static void send_withdrawal(struct endpoint *endpoint)
{
	struct own_addresses *own = &endpoint->own;
	struct peer_message message = {.kind = PEER_WITHDRAWAL, .source = own->withdrawn};

	groups_multicast(endpoint, &message);
	own->withdrawals_left--;
	own->withdrawal_sent_ms = acm_now_ms();
}

static void send_announcement(struct own_address *address)
{
	struct own_addresses *own = &address->endpoint->own;
	struct peer_message message = {.kind = PEER_ANNOUNCEMENT,
				       .source = address->key,
				       .is_started = !own->has_announced};

	groups_multicast(address->endpoint, &message);
	own->has_announced = true;
	own_move(address, address->queue == &own->repeats ? NULL : &own->repeats,
		 acm_now_ms() + REPEAT_MS);
}

static uint64_t withdrawal_due_ms(const struct own_addresses *own)
{
	if (!own->withdrawals_left)
		return FOREVER;
	return own->withdrawal_sent_ms +
	       (own->withdrawals_left == COPIES ? WITHDRAWAL_INTERVAL_MS : REPEAT_MS);
}

void own_addresses_announce(void *endpoint_context)
{
	struct endpoint *endpoint = endpoint_context;
	struct own_addresses *own = &endpoint->own;
	const uint32_t share = SUBNET_RATE / MAX(port_subnet_size(endpoint->port), 1U);
	const struct rate rate = {MIN(share, (uint32_t)ENDPOINT_RATE), 1000, BURST};
	const uint64_t now = acm_now_ms();

	while (groups_are_ready(endpoint)) {
		struct own_address *next = TAILQ_EMPTY(&own->unannounced)
						   ? TAILQ_FIRST(&own->repeats)
						   : TAILQ_FIRST(&own->unannounced);
		const uint64_t due_ms = MIN(withdrawal_due_ms(own), next ? next->due_ms : FOREVER);

		if (due_ms == FOREVER)
			return;
		if (due_ms > now || !rate_limit_allows(&own->limit, rate, now)) {
			acm_timer_start(own->timer,
					MAX(time_left(due_ms, now),
					    rate_limit_wait_ms(&own->limit, rate, now)));
			return;
		}
		if (!next || withdrawal_due_ms(own) <= now)
			send_withdrawal(endpoint);
		else
			send_announcement(next);
	}
}

/* A link-local address is made from the port's GUID. */
static bool can_move(const struct acm_key *key)
{
	struct in6_addr address;

	memcpy(&address, key->bytes, sizeof(address));
	return key->type != ACM_EP_INFO_ADDRESS_IP6 || !IN6_IS_ADDR_LINKLOCAL(&address);
}

struct own_address *own_address_add(struct endpoint *endpoint, const struct acm_key *key)
{
	struct own_addresses *own = &endpoint->own;
	struct own_address *address = own_address_find(endpoint, key);

	if (!address) {
		address = malloc(sizeof(*address));
		if (!address)
			return NULL;
		*address = (struct own_address){.endpoint = endpoint, .key = *key};
		table_add(&own->table, &address->link, own_hash);
		own_move(address, can_move(key) ? &own->unannounced : NULL, 0);
		acm_timer_start(own->timer, 0);
	}
	address->uses++;
	return address;
}

void own_address_remove(void *address_context)
{
	struct own_address *address = address_context;
	struct endpoint *endpoint = address->endpoint;
	struct own_addresses *own = &endpoint->own;

	if (--address->uses)
		return;
	acm_revoke_leases(endpoint->acm, &endpoint->port->gid);
	own->withdrawn = address->key;
	own->withdrawals_left = COPIES;
	acm_timer_start(own->timer, 0);
	own_move(address, NULL, 0);
	table_remove(&own->table, &address->link, own_hash);
	free(address);
}

int own_addresses_init(struct endpoint *endpoint)
{
	struct own_addresses *own = &endpoint->own;

	TAILQ_INIT(&own->unannounced);
	TAILQ_INIT(&own->repeats);
	own->timer = acm_timer_new(own_addresses_announce, endpoint);
	return own->timer ? 0 : -ENOMEM;
}

static void own_release(struct table_link *link)
{
	free(OWN(link));
}

void own_addresses_destroy(struct endpoint *endpoint)
{
	struct own_addresses *own = &endpoint->own;

	if (own->withdrawals_left == COPIES && groups_are_ready(endpoint))
		send_withdrawal(endpoint);
	table_clear(&own->table, own_release);
	if (own->timer)
		acm_timer_free(own->timer);
}
