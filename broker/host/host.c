#include "broker/host/host.h"

#include <util/key.h>

#include "broker/base/broker.h"

struct host host = {.adapters = TAILQ_HEAD_INITIALIZER(host.adapters)};

enum {
	GATHER_MS = 5
};

static void gathered(struct timer *timer UNUSED)
{
	host.is_due = true;
}

static struct timer gather = {.expired = gathered};

void host_changed(enum host_change change)
{
	host.changes |= change;
	if (!timer_is_running(&gather))
		timer_start(&loop, &gather, GATHER_MS);
}

void host_changed_now(enum host_change change)
{
	host.changes |= change;
	host.is_due = true;
	timer_stop(&loop, &gather);
}

struct port *host_next_port(const struct port *port)
{
	const struct adapter *adapter;

	if (port && port->number < port->adapter->port_count)
		return &port->adapter->ports[port->number];
	adapter = port ? TAILQ_NEXT(port->adapter, link) : TAILQ_FIRST(&host.adapters);
	return adapter ? adapter->ports : NULL;
}

struct endpoint *host_next_endpoint(const struct endpoint *endpoint)
{
	const struct port *port = endpoint ? endpoint->port : NULL;

	if (port && endpoint + 1 < port->endpoints + port->endpoint_count)
		return (struct endpoint *)endpoint + 1;
	while ((port = host_next_port(port)))
		if (port_is_usable(port) && port->endpoint_count)
			return port->endpoints;
	return NULL;
}

struct port *host_find_port(const char *adapter, uint8_t number)
{
	struct port *port = NULL;

	while ((port = host_next_port(port)))
		if (port->number == number && !strcasecmp(port->adapter->name, adapter))
			break;
	return port;
}

static struct endpoint *find_partition(struct endpoint *endpoints, size_t count, uint16_t pkey)
{
	for (size_t i = 0; i < count; i++)
		if (!((endpoints[i].pkey ^ pkey) & PKEY_PARTITION_MASK))
			return &endpoints[i];
	return NULL;
}

struct endpoint *port_find_endpoint(const struct port *port, uint16_t pkey)
{
	return port && port_is_usable(port)
		       ? find_partition(port->endpoints, port->endpoint_count, pkey)
		       : NULL;
}

/* Management traffic prefers full membership of the default partition, then limited. */
static uint16_t sa_pkey_index(const uint16_t *pkeys, size_t count)
{
	size_t limited = 0;

	for (size_t i = 0; i < count; i++) {
		if (pkeys[i] == (PKEY_FULL_MEMBER | PKEY_PARTITION_MASK))
			return (uint16_t)i;
		if (pkeys[i] == PKEY_PARTITION_MASK)
			limited = i;
	}
	return (uint16_t)limited;
}

void port_set_pkeys(struct port *port, const uint16_t *pkeys, size_t count)
{
	struct endpoint *endpoints = must(calloc(count + 1, sizeof(*endpoints)));
	size_t found = 0;

	for (size_t i = 0; i < count; i++) {
		struct endpoint *endpoint = find_partition(endpoints, found, pkeys[i]);
		const struct endpoint *old;

		if (!(pkeys[i] & PKEY_PARTITION_MASK))
			continue;
		if (!endpoint)
			endpoint = &endpoints[found++];
		/* A port that is both a full and a limited member acts as a full one. */
		endpoint->pkey |= pkeys[i];
		endpoint->port = port;
		STAILQ_INIT(&endpoint->addresses);
		old = find_partition(port->endpoints, port->endpoint_count, pkeys[i]);
		if (old) {
			endpoint->said = old->said;
			endpoint->suspicion = old->suspicion;
			memcpy(endpoint->counters, old->counters, sizeof(old->counters));
		}
	}
	free(port->endpoints);
	port->endpoints = endpoints;
	port->endpoint_count = found;
	port->default_pkey = count ? pkeys[0] : 0;
	port->sm.pkey_index = sa_pkey_index(pkeys, count);
}

static uint64_t key_hash(const struct acm_key *key)
{
	return hash_bytes(key->bytes, key_length(key->type, key->bytes));
}

static uint64_t address_hash(const struct table_link *link)
{
	return key_hash(&((const struct address *)link)->key);
}

void host_clear_addresses(void)
{
	table_clear(&host.addresses, NULL);
	for (struct port *port = NULL; (port = host_next_port(port));)
		ARRAY_FOREACH(endpoint, port->endpoints, port->endpoint_count)
			for (struct address *first; (first = STAILQ_FIRST(&endpoint->addresses));) {
				STAILQ_REMOVE_HEAD(&endpoint->addresses, sibling);
				free(first);
			}
}

struct address *host_add_address(struct endpoint *endpoint, const struct acm_key *key,
				 const char *text)
{
	struct address *address;

	TABLE_FOREACH_MATCH(link, &host.addresses, key_hash(key)) {
		address = (struct address *)link;
		if (address->endpoint == endpoint && key_equal(&address->key, key))
			return address;
	}
	if (host.addresses.count == HOST_MAX_ADDRESSES) {
		snprintf(host.problem, sizeof(host.problem),
			 "only the first %d addresses are served", HOST_MAX_ADDRESSES);
		return NULL;
	}
	address = must(calloc(1, sizeof(*address)));
	address->endpoint = endpoint;
	address->key = *key;
	address->order = host.addresses.count;
	COPY_TEXT(address->text, text);
	STAILQ_INSERT_TAIL(&endpoint->addresses, address, sibling);
	table_add(&host.addresses, &address->link, address_hash);
	return address;
}

/* The one that was added next after `previous`, or first if that is NULL. */
static struct address *next_with_key(const struct acm_key *key, const struct address *previous)
{
	struct address *next = NULL;

	TABLE_FOREACH_MATCH(link, &host.addresses, key_hash(key)) {
		struct address *address = (struct address *)link;

		if (key_equal(&address->key, key) &&
		    (!previous || address->order > previous->order) &&
		    (!next || address->order < next->order))
			next = address;
	}
	return next;
}

struct address *host_find_address(const struct acm_key *key)
{
	return next_with_key(key, NULL);
}

struct address *host_find_address_after(const struct acm_key *key, size_t skipped)
{
	struct address *address = host_find_address(key);

	while (address && skipped--)
		address = next_with_key(key, address);
	return address;
}

struct address *host_find_address_on(const struct acm_key *key, int interface_index)
{
	for (struct address *address = NULL; (address = next_with_key(key, address));)
		if (address->interface_index == interface_index)
			return address;
	return host_find_address(key);
}
