#include "broker/admin/admin.h"

#include <stdio.h>
#include <sys/socket.h>

#include <util/key.h>

#include "broker/broker.h"
#include "broker/clients/request.h"
#include "broker/config.h"
#include "broker/workers/binding.h"

enum {
	MAX_ADMINS = 32,
	WORKER_REPLY_MS = 10000,
	PROVIDER_CHANGE_MS = 120000,
	MAX_LOG_LEVEL = 2
};

/* A slot is free while its channel is closed. */
static struct admin {
	struct channel channel;
	struct timer deadline; /* runs while a command waits for providers */
	enum admin_verb verb;
	uint32_t awaited; /* a bit for each of those */
	uint64_t tag, flushed;
	uint64_t starts_before, failures_before;
	struct request *request;
} admins[MAX_ADMINS];

static void finish(struct admin *admin, int error, const char *text)
{
	IPC_BODY(ADMIN_DONE, done);

	done.error = (uint32_t)-error;
	done.count = admin->flushed;
	COPY_TEXT(done.text, text);
	timer_stop(&loop, &admin->deadline);
	admin->awaited = 0;
	admin->flushed = 0;
	channel_send(&admin->channel, IPC(ADMIN_DONE, &done));
}

static void deadline_passed(struct timer *timer)
{
	finish(CONTAINER_OF(timer, struct admin, deadline), -ETIMEDOUT,
	       "the provider did not respond in time");
}

static void await(struct admin *admin, const struct provider *provider, uint64_t deadline_ms)
{
	admin->awaited |= provider_bit(provider);
	timer_start(&loop, &admin->deadline, deadline_ms);
}

static struct binding *find_endpoint(struct admin *admin, uint64_t id)
{
	struct binding *binding = binding_find(id);

	if (binding && binding->identity.kind == BINDING_ENDPOINT)
		return binding;
	finish(admin, -ENOENT, "the endpoint is no longer open");
	return NULL;
}

static void ask_providers(struct admin *admin, const struct admin_command *command)
{
	static uint64_t last_tag;
	const bool flush = command->verb == ADMIN_FLUSH;
	struct binding *only = NULL;
	bool any_running = false;
	IPC_BODY(CACHE_LIST, call);

	if ((command->endpoint || !flush) && !(only = find_endpoint(admin, command->endpoint)))
		return;
	call.tag = admin->tag = ++last_tag;
	call.endpoint = command->endpoint;
	call.cursor = command->number;
	call.destination = key_make(command->destination.type, command->destination.bytes);
	for (struct provider *provider = NULL; (provider = provider_next(provider));) {
		if (!provider_is_running(provider) || (only && only->provider != provider))
			continue;
		any_running = true;
		if (!provider->hello.has_cache_calls)
			continue;
		channel_send(&provider->channel, flush ? IPC_CACHE_FLUSH : IPC_CACHE_LIST, &call);
		provider_expect(provider);
		await(admin, provider, WORKER_REPLY_MS);
	}
	if (!admin->awaited)
		finish(admin, any_running ? -ENOTSUP : 0,
		       any_running
			       ? "the provider does not show its cache; restart it to empty that"
			       : "");
}

static void stop_awaiting_cache(struct admin *admin, const struct provider *provider, int error)
{
	admin->awaited &= ~provider_bit(provider);
	if (!admin->awaited)
		finish(admin, error, error ? "the provider has restarted; try again" : "");
}

void admin_cache_page(const struct provider *provider, const struct ipc_cache_page *page)
{
	for (struct admin *admin = admins; admin < admins + MAX_ADMINS; admin++) {
		if (!(admin->awaited & provider_bit(provider)) || admin->tag != page->tag)
			continue;
		if (admin->verb == ADMIN_CACHE)
			channel_send(&admin->channel, IPC(CACHE_PAGE, page));
		admin->flushed += page->flushed;
		stop_awaiting_cache(admin, provider, 0);
	}
}

static void sa_answered(void *owner, const struct answer *answer)
{
	struct admin *admin = owner;
	IPC_BODY(ADMIN_PATH, record);

	record.status = answer->status;
	if (!answer->status)
		record.path = answer->path;
	admin->request = NULL;
	channel_send(&admin->channel, IPC(ADMIN_PATH, &record));
	finish(admin, 0, "");
}

static void ask_sa(struct admin *admin, const struct admin_command *command)
{
	const struct binding *binding = find_endpoint(admin, command->endpoint);
	struct query query = {.question = {.form = QUESTION_ASK_SA, .path = command->path}};
	struct answer answer;

	if (!binding)
		return;
	query.question.path.pkey = htobe16(binding->endpoint->pkey);
	query.port = binding->endpoint->port->number;
	COPY_TEXT(query.adapter, binding->endpoint->port->adapter->name);
	admin->request = request_start(&query, &system_account, sa_answered, admin, &answer);
	if (!admin->request)
		sa_answered(admin, &answer);
}

static void review_provider(struct admin *admin, const struct provider *provider)
{
	if (admin->verb == ADMIN_CACHE || admin->verb == ADMIN_FLUSH) {
		/* A cache that died with its worker is flushed. */
		if (!provider_is_running(provider))
			stop_awaiting_cache(admin, provider,
					    admin->verb == ADMIN_CACHE ? -EAGAIN : 0);
	} else if (admin->verb == ADMIN_STOP) {
		if (provider->phase == WORKER_ABSENT)
			finish(admin, 0, "");
	} else if (provider->starts <= admin->starts_before && provider->goal == GOAL_RUN) {
		/* What the old worker does on its way out is not the new one's failure. */
		admin->failures_before = provider->failures +
					 (provider->phase == WORKER_DYING && provider->has_failed);
	} else if (provider->failures > admin->failures_before) {
		finish(admin, -EIO, provider->last_failure);
	} else if (provider->goal != GOAL_RUN && provider->phase == WORKER_ABSENT) {
		finish(admin, -ECANCELED, "the provider was stopped meanwhile");
	} else if (provider_is_running(provider) && provider->calls_done == provider->calls_sent) {
		finish(admin, 0, "");
	}
}

void admin_review(void)
{
	for (struct admin *admin = admins; admin < admins + MAX_ADMINS; admin++)
		for (const struct provider *provider = NULL;
		     admin->awaited && (provider = provider_next(provider));)
			if (admin->awaited & provider_bit(provider))
				review_provider(admin, provider);
}

static void steer_provider(struct admin *admin, const struct admin_command *command)
{
	struct provider *provider = provider_find(command->name);

	if (!provider) {
		finish(admin, -ENOENT, "there is no such provider; `ibacmctl status` lists them");
		return;
	}
	if (command->verb == ADMIN_START && provider_is_running(provider)) {
		finish(admin, 0, "");
		return;
	}
	log_notice("provider %s: %s by the administrator", provider->name,
		   command->verb == ADMIN_STOP	  ? "stopped"
		   : command->verb == ADMIN_START ? "started"
						  : "restarted");
	admin->tag = 0;
	admin->starts_before = provider->starts;
	admin->failures_before = provider->failures;
	await(admin, provider, PROVIDER_CHANGE_MS);
	provider_retire(provider, command->verb == ADMIN_STOP ? GOAL_STOP : GOAL_RUN);
}

static void set_log_level(struct admin *admin, uint64_t level)
{
	if (level > MAX_LOG_LEVEL) {
		finish(admin, -EINVAL, "the log level is 0, 1 or 2");
		return;
	}
	log_level = (unsigned)level;
	providers_send_log_level();
	finish(admin, 0, "");
}

static void reload(struct admin *admin)
{
	const int error = config_reload(report_note, &admin->channel);

	finish(admin, error, error ? "the files have errors, so nothing has changed" : "");
}

static void admin_broken(struct channel *channel, int error UNUSED)
{
	struct admin *admin = CONTAINER_OF(channel, struct admin, channel);

	if (admin->request)
		request_abandon(admin->request);
	admin->request = NULL;
	channel_close(channel);
	finish(admin, 0, "");
}

static void admin_received(struct channel *channel, struct ipc_message *message, int fd UNUSED)
{
	struct admin *admin = CONTAINER_OF(channel, struct admin, channel);
	const struct admin_command *command = &message->ADMIN_COMMAND;

	if (admin->awaited || admin->request) {
		admin_broken(channel, -EPROTO);
		return;
	}
	admin->verb = command->verb;
	switch (command->verb) {
	case ADMIN_STATUS:
		report_status(channel);
		finish(admin, 0, "");
		break;
	case ADMIN_ENDPOINTS:
		report_endpoints(channel);
		finish(admin, 0, "");
		break;
	case ADMIN_CACHE:
	case ADMIN_FLUSH:
		ask_providers(admin, command);
		break;
	case ADMIN_ASK_SA:
		ask_sa(admin, command);
		break;
	case ADMIN_LOG_LEVEL:
		set_log_level(admin, command->number);
		break;
	case ADMIN_RESTART:
	case ADMIN_STOP:
	case ADMIN_START:
		steer_provider(admin, command);
		break;
	case ADMIN_RELOAD:
		reload(admin);
		break;
	default:
		finish(admin, -EINVAL, "this daemon does not know that command");
	}
}

void admin_adopt(int fd)
{
	struct ucred peer = {.uid = (uid_t)-1};
	socklen_t size = sizeof(peer);

	/* The socket's mode says the same, but modes can be changed. */
	getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size);
	for (struct admin *admin = admins; !peer.uid && admin < admins + MAX_ADMINS; admin++)
		if (!admin->channel.loop) {
			*admin = (struct admin){.channel = {.route = FROM_ADMIN,
							    .received = admin_received,
							    .broken = admin_broken},
						.deadline.expired = deadline_passed};
			channel_open(&admin->channel, &loop, fd);
			return;
		}
	close(fd);
}
