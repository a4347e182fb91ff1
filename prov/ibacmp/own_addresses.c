/* An endpoint's own addresses. Peers are told of each one that comes or goes. */
#include "ibacmp.h"

#define OWN(item) CONTAINER_OF(item, struct own_address, link)

enum {
	ANNOUNCEMENTS = 2, /* datagrams get lost */
	REPEAT_MS = 1000,
	BATCH = 64,
	BATCH_INTERVAL_MS = 20,
	MAX_WITHDRAWN = 4096,
};

static uint64_t own_hash(const struct table_link *link)
{
	return address_hash(&OWN(link)->key);
}

static struct own_address *own_find_any(struct endpoint *endpoint, const struct acm_key *key)
{
	TABLE_FOREACH_MATCH(link, &endpoint->own_by_key, address_hash(key))
		if (key_equal(&OWN(link)->key, key))
			return OWN(link);
	return NULL;
}

struct own_address *own_address_find(struct endpoint *endpoint, const struct acm_key *key)
{
	struct own_address *own = own_find_any(endpoint, key);

	return own && own->uses ? own : NULL;
}

static void own_forget(struct own_address *own)
{
	struct endpoint *endpoint = own->endpoint;

	endpoint->withdrawn_count--;
	table_remove(&endpoint->own_by_key, &own->link, own_hash);
	TAILQ_REMOVE(&endpoint->own, own, sibling);
	free(own);
}

/* Every receiver learns the source of a request, so asking for our own address announces it. */
static void own_announce(struct own_address *own)
{
	struct endpoint *endpoint = own->endpoint;
	struct peer_message message = {.kind = PEER_WITHDRAWAL, .source = own->spelling};

	if (own->uses) {
		message.kind = PEER_REQUEST;
		message.destination = own->spelling;
		message.is_started = !endpoint->has_announced;
	}
	peers_tell(endpoint, &message);
	own->announcements_left--;
	own->announce_ms = acm_now_ms() + REPEAT_MS;
}

void own_addresses_announce(void *endpoint_context)
{
	struct endpoint *endpoint = endpoint_context;
	const uint64_t now = acm_now_ms();
	uint64_t next = FOREVER;
	size_t sent = 0;

	if (!groups_are_ready(endpoint))
		return;
	QUEUE_FOREACH_SAFE(own, &endpoint->own, sibling) {
		if (own->announcements_left && own->announce_ms <= now && sent < BATCH) {
			own_announce(own);
			sent++;
		}
		if (own->announcements_left)
			next = MIN(next, own->announce_ms);
		else if (!own->uses)
			own_forget(own);
	}
	endpoint->has_announced |= sent > 0;
	if (next != FOREVER)
		acm_timer_start(endpoint->announcer, MAX(time_left(next, now), BATCH_INTERVAL_MS));
}

static void own_note_change(struct own_address *own)
{
	own->announcements_left = ANNOUNCEMENTS;
	own->announce_ms = 0;
	acm_timer_start(own->endpoint->announcer, 0);
}

int own_address_add(const struct acm_address *address, void *endpoint_context, void **context)
{
	struct endpoint *endpoint = endpoint_context;
	const struct acm_key key = key_make(address->type, address->info.addr);
	struct own_address *own = own_find_any(endpoint, &key);

	if (!own) {
		own = calloc(1, sizeof(*own));
		if (!own)
			return -ENOMEM;
		own->endpoint = endpoint;
		own->key = own->spelling = key;
		table_add(&endpoint->own_by_key, &own->link, own_hash);
		TAILQ_INSERT_TAIL(&endpoint->own, own, sibling);
	} else if (!own->uses) {
		endpoint->withdrawn_count--;
	}
	memcpy(own->spelling.bytes, address->info.addr, key_length(key.type, key.bytes));
	own->uses++;
	own_note_change(own);
	address_adopted(endpoint, &key);
	*context = own;
	return 0;
}

void own_address_remove(void *context)
{
	struct own_address *own = context;
	struct endpoint *endpoint = own->endpoint;

	if (--own->uses)
		return;
	acm_revoke_leases(endpoint->host, &endpoint->port->gid);
	own_note_change(own);
	/* At once, since the endpoint may be about to close. */
	if (groups_are_ready(endpoint))
		own_announce(own);
	if (++endpoint->withdrawn_count > MAX_WITHDRAWN)
		own_forget(own);
}

int own_addresses_init(struct endpoint *endpoint)
{
	TAILQ_INIT(&endpoint->own);
	endpoint->announcer = acm_timer_new(own_addresses_announce, endpoint);
	return endpoint->announcer ? 0 : -ENOMEM;
}

static void own_release(struct table_link *link)
{
	free(OWN(link));
}

void own_addresses_destroy(struct endpoint *endpoint)
{
	table_clear(&endpoint->own_by_key, own_release);
	if (endpoint->announcer)
		acm_timer_free(endpoint->announcer);
}
