/* What a reload means for the providers: whether they are all there, and which must restart. */
#include <strings.h>

#include "broker/base/broker.h"
#include "broker/base/config.h"
#include "broker/host/host.h"
#include "broker/workers/provider.h"

/* Only loading a file tells its provider's name, so a new file may have any. */
static bool file_may_have_name(const struct provider_file *file, const char *name)
{
	for (const struct provider *provider = NULL; (provider = provider_next(provider));)
		if (!strcmp(provider->path, file->path))
			return !strcasecmp(provider->name, name) ||
			       !strcasecmp(provider->duplicate_name, name);
	return !file->is_missing;
}

/* `line` is NULL for the default provider that no line names. */
static bool may_be_there(const struct config_snapshot *next, const struct provider_line *line)
{
	const char *name = line ? line->name : DEFAULT_PROVIDER_NAME;

	ARRAY_FOREACH(file, next->providers.files, next->providers.count)
		if (line && provider_word_is_file(name)
			    ? file->lines >> (line - next->options.providers) & 1 &&
				      !file->is_missing
			    : file_may_have_name(file, name))
			return true;
	return false;
}

/* The line for a port's subnet, or with NULL the default one. */
static const struct provider_line *line_for(const struct options *options, const struct port *port)
{
	ARRAY_FOREACH(line, options->providers, options->provider_count)
		if (port ? !line->is_default &&
				    line->prefix == be64toh(port->gids[0].global.subnet_prefix)
			 : line->is_default)
			return line;
	return NULL;
}

static bool say_lacking(const struct config_snapshot *next, const struct provider_line *line,
			char reason[IPC_TEXT_SIZE])
{
	snprintf(reason, IPC_TEXT_SIZE,
		 "there is no provider %.200s%s; check its spelling, and provider_lib_path",
		 line ? line->name : DEFAULT_PROVIDER_NAME,
		 line ? ", which a provider line names" : "");
	return !may_be_there(next, line);
}

bool providers_would_lack(const struct config_snapshot *next, char reason[IPC_TEXT_SIZE])
{
	const struct provider_line *fallback = line_for(&next->options, NULL);
	bool has_port = false;

	for (const struct port *port = NULL; (port = host_next_port(port));) {
		const struct provider_line *line, *before;

		if (!port_is_usable(port))
			continue;
		has_port = true;
		line = line_for(&next->options, port);
		before = line_for(&config.options, port);
		if (line && !say_lacking(next, line, reason))
			continue;
		/* A site's one file may name a provider that only some of its hosts have. */
		if (line && (!before || strcasecmp(before->name, line->name)))
			return true;
		if ((fallback || port->provider) && say_lacking(next, fallback, reason))
			return true;
	}
	return !has_port && fallback && say_lacking(next, fallback, reason);
}

static const char *permission_change(const struct provider *provider, const struct options *old)
{
	const struct provider_grants had = grantees_find(&old->grantees, provider->path);
	const struct provider_grants has = grantees_find(&config.options.grantees, provider->path);

	if (had.umad != has.umad)
		return "grant_umad";
	if (had.shm_size != has.shm_size || strcmp(had.shm_prefix, has.shm_prefix))
		return "grant_shared_memory";
	if (provider_is_denied_qkey(provider, old) !=
	    provider_is_denied_qkey(provider, &config.options))
		return "withhold_qkey";
	return NULL;
}

static void follow(struct provider *provider, const struct config_snapshot *old,
		   const char *option_change, void (*say)(const char *text))
{
	const char *change =
		option_change ? option_change : permission_change(provider, &old->options);
	const struct ipc_empty nothing = {0};
	char text[IPC_TEXT_SIZE];

	if (!change && old->preload_stamp == config.preload_stamp)
		return;
	if (!change && provider_is_running(provider) && provider->hello.reloads_files) {
		provider_call(provider, IPC(RELOAD_FILES, &nothing));
		return;
	}
	snprintf(text, sizeof(text),
		 "provider %s restarts with an empty cache, as %.100s has changed", provider->name,
		 change ? change : "a preload file");
	if (provider_is_running(provider))
		say(text);
	provider_retire(provider, GOAL_RUN);
}

void providers_follow(const struct config_snapshot *old, void (*say)(const char *text))
{
	const char *change = options_change_for_providers(&old->options, &config.options);
	uint32_t were_running = 0;

	for (const struct provider *provider = NULL; (provider = provider_next(provider));)
		were_running |= provider->goal == GOAL_RUN ? provider_bit(provider) : 0;
	for (struct port *port = NULL; (port = host_next_port(port));)
		port->has_outdated_routes &= old->preload_stamp == config.preload_stamp;
	providers_discover();
	for (struct provider *provider = NULL; (provider = provider_next(provider));)
		if (provider->goal == GOAL_RUN && were_running & provider_bit(provider))
			follow(provider, old, change, say);
}
