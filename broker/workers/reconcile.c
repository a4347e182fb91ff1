#include "broker/workers/reconcile.h"

#include <stdio.h>

#include "broker/base/broker.h"
#include "broker/host/refresh.h"
#include "broker/host/uverbs_files.h"
#include "broker/workers/binding.h"
#include "broker/workers/provider.h"

enum {
	FIRST_RETRY_MS = 200,
	LAST_RETRY_MS = 10000
};

static void retry_due(struct timer *timer UNUSED)
{
	host_changed_now(HOST_ADDRESSES);
}

static struct timer retry = {.expired = retry_due};
static uint64_t retry_ms = FIRST_RETRY_MS;
static bool is_ending;

const char *host_lack(void)
{
	if (uverbs_files_are_awaited())
		return "";
	for (const struct port *port = NULL; (port = host_next_port(port));)
		if (port->is_infiniband)
			return "";
	return TAILQ_EMPTY(&host.adapters)
		       ? "no InfiniBand adapter found; requests get errors until one appears "
			 "(are its driver and ib_uverbs loaded?)"
		       : "no InfiniBand adapter found, only Ethernet ports, which need no ibacm; "
			 "requests get errors until one appears";
}

const char *port_problem(const struct port *port)
{
	static char text[IPC_TEXT_SIZE];
	const struct binding *binding = port->binding;

	if (!port->is_infiniband)
		return "it is not an InfiniBand port";
	if (!port_is_usable(port))
		return port->state == IBV_PORT_INIT ? "no subnet manager has configured it"
						    : "it is not active";
	if (!port->provider)
		return "no provider is loaded for its subnet; check the `provider` options";
	if (!provider_is_running(port->provider))
		return "its provider is not running";
	if (binding && binding->lacks_umad && binding->error == -ENOPKG)
		return "it has no umad device; is ib_umad loaded?";
	if (binding && binding->error) {
		snprintf(text, sizeof(text),
			 binding->lacks_umad ? "cannot open its umad device (%s)"
					     : "its provider could not open it (%s); see the log",
			 strerror(-binding->error));
		return text;
	}
	ARRAY_FOREACH(endpoint, port->endpoints, port->endpoint_count)
		if (!STAILQ_EMPTY(&endpoint->addresses) || port->provider->hello.resolves_paths)
			return "";
	return "it has no address; give it one through IPoIB or ibacm_addr.cfg";
}

const char *endpoint_failure(const struct endpoint *endpoint)
{
	static char text[IPC_TEXT_SIZE];
	const struct address *address = STAILQ_FIRST(&endpoint->addresses);
	const struct binding *failed = endpoint->binding;

	if (!failed || !failed->error) {
		while (address && !(address->binding && address->binding->error))
			address = STAILQ_NEXT(address, sibling);
		if (!address)
			return "";
		failed = address->binding;
	}
	snprintf(text, sizeof(text), "%s port %d pkey 0x%04x: provider %s could not open %s (%s)",
		 endpoint->port->adapter->name, endpoint->port->number, endpoint->pkey,
		 failed->provider->name, failed == endpoint->binding ? "it" : address->text,
		 strerror(-failed->error));
	return text;
}

/* Logs `text` unless it is empty, or is what was said last time. */
static void say_once(uint64_t *said, int priority, const char *subject, const char *text)
{
	const uint64_t hash = hash_bytes(text, strlen(text));

	if (*text && hash != *said)
		log_from(NULL, priority, "%s%s", subject, text);
	*said = hash;
}

static void log_problems(void)
{
	static uint64_t said_problem, said_lack;

	say_once(&said_problem, LOG_WARNING, "", host.problem);
	say_once(&said_lack, LOG_NOTICE, "", host_lack());
	for (struct port *port = NULL; (port = host_next_port(port));) {
		char subject[IPC_TEXT_SIZE];

		/* A provider's own troubles are logged as they happen. */
		if (!port->is_infiniband || is_ending || providers_are_settling() ||
		    (port->provider && !provider_is_running(port->provider)))
			continue;
		if (port->was_unserved && !*port_problem(port))
			log_notice("%s port %d is served again", port->adapter->name, port->number);
		port->was_unserved = *port_problem(port) != '\0';
		snprintf(subject, sizeof(subject),
			 "%s port %d is not served: ", port->adapter->name, port->number);
		say_once(&port->said, port_is_usable(port) ? LOG_WARNING : LOG_NOTICE, subject,
			 port_problem(port));
		ARRAY_FOREACH(endpoint, port->endpoints, port->endpoint_count)
			say_once(&endpoint->said, LOG_WARNING, "", endpoint_failure(endpoint));
	}
}

static void plan_retry(void)
{
	if (!*host.problem && !bindings_have_failures()) {
		if (!providers_are_settling())
			retry_ms = FIRST_RETRY_MS;
	} else if (!timer_is_running(&retry)) {
		timer_start(&loop, &retry, retry_ms);
		retry_ms = MIN(retry_ms * 2, LAST_RETRY_MS);
	}
}

bool reconcile_if_due(void)
{
	if (host_refresh())
		bindings_retry();
	else if (!providers_have_changed)
		return false;
	/* Only its end proves that a worker has let go, and a removal may be waiting for that. */
	for (struct provider *provider = NULL; (provider = provider_next(provider));)
		if (host.holders_of_gone & provider_bit(provider))
			provider_retire(provider, provider->goal);
	host.holders_of_gone = 0;
	providers_have_changed = false;
	for (struct port *port = NULL; (port = host_next_port(port));)
		port->provider = port_is_usable(port)
					 ? provider_for_subnet(port->gids[0].global.subnet_prefix)
					 : NULL;
	bindings_reconcile();
	providers_end_retired();
	providers_log_explanation();
	log_problems();
	plan_retry();
	return true;
}

bool providers_end(void)
{
	is_ending = true;
	for (struct provider *provider = NULL; (provider = provider_next(provider));)
		provider_retire(provider, GOAL_REMOVE);
	return !provider_next(NULL);
}
