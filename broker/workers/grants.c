#include "broker/workers/grants.h"

#include <inttypes.h>
#include <stdarg.h>

#include "broker/base/broker.h"
#include "broker/base/config.h"
#include "broker/host/host.h"

void grants_renew(struct provider *provider)
{
	provider->grants = grantees_find(&config.options.grantees, provider->path);
	memset(provider->refusals, 0, sizeof(provider->refusals));
}

/* Keeps the first of each kind, as later ones tend to follow from it. */
PRINTF_LIKE(3)
static void note_refusal(struct provider *provider, enum grant_kind kind, const char *format, ...)
{
	char *text = provider->refusals[kind];
	va_list details;

	if (*text)
		return;
	va_start(details, format);
	vsnprintf(text, sizeof(provider->refusals[kind]), format, details);
	va_end(details);
	log_from(&provider->log, LOG_WARNING, "provider %s %s", provider->name, text);
}

static bool has_port(const struct provider *provider, const struct ipc_raw_umad *call)
{
	for (const struct port *port = NULL; (port = host_next_port(port));)
		if (port->number == call->port && !strcmp(port->adapter->name, call->adapter))
			return port->provider == provider;
	return false;
}

int grants_ask_umad(struct provider *provider, const struct ipc_raw_umad *call,
		    struct monitor_request *request)
{
	if (!provider->grants.umad) {
		note_refusal(provider, GRANT_UMAD,
			     "was refused a umad device; to allow that, add `grant_umad %s` to the "
			     "options",
			     provider->path);
		return -EACCES;
	}
	/* No fault: dsap, for one, tries every adapter to find those of its kind. */
	if (!has_port(provider, call)) {
		log_from(&provider->log, LOG_INFO,
			 "provider %s was refused the umad device of %s port %u, which is not its "
			 "port",
			 provider->name, call->adapter, call->port);
		return -EACCES;
	}
	request->type = MONITOR_OPEN_UMAD;
	request->number = call->port;
	request->agent = AGENT_NONE;
	COPY_TEXT(request->name, call->adapter);
	return 0;
}

/* The monitor checks this too, but cannot explain. */
static int check_name(struct provider *provider, const char *name)
{
	const char *prefix = provider->grants.shm_prefix;

	if (shm_name_is_under(name, prefix))
		return 0;
	/* dsap unlinks this one, in place of a table that it has yet to make. */
	if (!*name)
		return -EINVAL;
	if (!shm_name_is_valid(name)) {
		note_refusal(
			provider, GRANT_SHM,
			"was refused shared memory, as a name may hold only letters, digits and "
			"_-. and not start with a dot");
		return -EINVAL;
	}
	if (*prefix)
		note_refusal(provider, GRANT_SHM,
			     "was refused the shared memory %s, which does not start with %s, its "
			     "prefix in grant_shared_memory",
			     name, prefix);
	else
		note_refusal(provider, GRANT_SHM,
			     "was refused the shared memory %s; to allow that, add "
			     "`grant_shared_memory %s %s` to the options",
			     name, provider->path, name);
	return -EACCES;
}

int grants_ask_shm(struct provider *provider, const struct ipc_shared_memory *call,
		   struct monitor_request *request)
{
	COPY_TEXT(request->name, call->name);
	request->shm_flags = call->flags;
	request->shm_mode = call->mode;
	return check_name(provider, call->name);
}

void grants_explain_failure(struct provider *provider, const struct monitor_request *request,
			    int error)
{
	const bool is_shm =
		request->type == MONITOR_OPEN_SHM || request->type == MONITOR_UNLINK_SHM;

	if (request->type == MONITOR_OPEN_UMAD)
		note_refusal(provider, GRANT_UMAD, "cannot have the umad device of %s port %u: %s",
			     request->name, request->number, strerror(-error));
	else if (is_shm && error == -EDQUOT)
		note_refusal(provider, GRANT_SHM,
			     "was refused the shared memory %s, as it has %d objects already",
			     request->name, SHM_MAX_OBJECTS);
	else if (is_shm && error != -ENOENT && error != -EEXIST)
		note_refusal(provider, GRANT_SHM, "cannot have " SHM_DIRECTORY "%s: %s%s",
			     request->name, strerror(-error),
			     error == -EACCES ? "; under SELinux, set ibacm_grant_shared_memory"
					      : "");
}

int grants_note_too_large(struct provider *provider)
{
	if (!provider->grants.shm_size)
		return -EPERM;
	note_refusal(provider, GRANT_SHM,
		     "was refused more than %" PRIu64 " bytes in a shared memory object; to allow "
		     "that, raise the size in grant_shared_memory",
		     provider->grants.shm_size);
	return 0;
}

const char *grants_hint(const char *system_call)
{
	return system_call && (!strcmp(system_call, "ftruncate") ||
			       !strcmp(system_call, "fallocate"))
		       ? ", which grant_shared_memory allows on shared memory"
		       : "";
}
