/* Which providers there are, what they are called, and which of them serves a subnet. */
#include "broker/base/broker.h"
#include "broker/base/config.h"
#include "broker/workers/provider.h"

#define NAME_CHARACTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_.+-"

static struct provider providers[MAX_PROVIDERS];
/* For each `provider` line that names a file, the provider of that file. */
static struct provider *listed[OPTIONS_MAX_PROVIDER_LINES];
static bool owes_explanation;

struct provider *provider_next(const struct provider *previous)
{
	for (unsigned slot = previous ? previous->slot + 1 : 0; slot < MAX_PROVIDERS; slot++)
		if (providers[slot].path)
			return &providers[slot];
	return NULL;
}

static struct provider *find_or_add(const char *path)
{
	struct provider *provider = NULL;

	while ((provider = provider_next(provider)))
		if (!strcmp(provider->path, path))
			return provider;
	for (unsigned slot = 0; slot < MAX_PROVIDERS; slot++)
		if (!providers[slot].path) {
			providers[slot] =
				(struct provider){.slot = slot, .path = must(strdup(path))};
			provider_name_guess(path, providers[slot].name);
			return &providers[slot];
		}
	log_warning("%s is left out, as there may be only %d providers", path, MAX_PROVIDERS);
	return NULL;
}

static bool names_a_file(const struct provider_line *line)
{
	return provider_word_is_file(line->name);
}

/* When files claim one name: one that an option names wins, then one that is called after it. */
static int claim_strength(const struct provider *provider, const char *name)
{
	char guess[IPC_NAME_SIZE];

	provider_name_guess(provider->path, guess);
	return provider->is_listed * 2 + !strcasecmp(guess, name);
}

/* A file that lost its name to another gets a new try when that has gone, or it would now win. */
static bool may_take_over(const struct provider *provider)
{
	const char *name = provider->duplicate_name;
	const struct provider *winner = *name ? provider_find(name) : NULL;

	return *name && (!winner || !winner->is_named ||
			 claim_strength(provider, name) > claim_strength(winner, name));
}

size_t providers_discover(void)
{
	struct provider *provider;
	uint32_t found = 0;

	memset(listed, 0, sizeof(listed));
	for (size_t i = 0; i < config.providers.count; i++) {
		const struct provider_file *file = &config.providers.files[i];

		provider = find_or_add(file->path);
		if (!provider)
			continue;
		found |= provider_bit(provider);
		provider->file_index = i;
		provider->is_listed = file->lines != 0;
		for (size_t line = 0; line < config.options.provider_count; line++)
			if (file->lines >> line & 1)
				listed[line] = provider;
	}
	for (provider = NULL; (provider = provider_next(provider));)
		if (!(found & provider_bit(provider)))
			provider_retire(provider, GOAL_REMOVE);
		else if (!provider->starts || provider->goal == GOAL_REMOVE)
			provider_retire(provider, GOAL_RUN);
	for (provider = NULL; (provider = provider_next(provider));)
		if (provider->goal == GOAL_STOP && may_take_over(provider))
			provider_retire(provider, GOAL_RUN);
	owes_explanation = true;
	return (size_t)__builtin_popcount(found);
}

struct provider *provider_find(const char *name)
{
	struct provider *provider = NULL, *best = NULL;

	while ((provider = provider_next(provider)))
		if (provider->goal != GOAL_REMOVE && !strcasecmp(provider->name, name) &&
		    (!best || provider->is_named > best->is_named ||
		     (!best->is_named &&
		      claim_strength(provider, name) > claim_strength(best, name))))
			best = provider;
	return best;
}

static void refuse_duplicate(struct provider *loser, const struct provider *winner,
			     const char *name)
{
	loser->is_named = false;
	loser->goal = GOAL_STOP;
	COPY_TEXT(loser->duplicate_name, name);
	provider_name_guess(loser->path, loser->name);
	provider_fail(loser, "refused: the name %s is a duplicate of %s", name, winner->path);
}

bool provider_take_name(struct provider *provider, const char *name)
{
	const int strength = claim_strength(provider, name);
	struct provider *rival = NULL;

	if (!*name || name[strspn(name, NAME_CHARACTERS)]) {
		provider_fail(provider, "its name may hold only letters, digits and _.+-");
		return false;
	}
	if (provider->is_named && strcmp(provider->name, name) != 0) {
		provider_fail(provider,
			      "it has changed its name to %s; restart ibacm to allow that", name);
		return false;
	}
	while (!provider->is_named && (rival = provider_next(rival))) {
		if (rival == provider || rival->goal == GOAL_REMOVE ||
		    strcasecmp(rival->name, name) != 0)
			continue;
		if (claim_strength(rival, name) + rival->is_named > strength) {
			refuse_duplicate(provider, rival, name);
			return false;
		}
		if (rival->is_named)
			refuse_duplicate(rival, provider, name);
	}
	COPY_TEXT(provider->name, name);
	provider->is_named = true;
	provider->duplicate_name[0] = '\0';
	return true;
}

bool providers_are_unknown(void)
{
	for (const struct provider *provider = NULL; (provider = provider_next(provider));)
		if (!provider->is_named && provider->goal == GOAL_RUN && !provider->failures)
			return true;
	return false;
}

static struct provider *line_provider(size_t index)
{
	const struct provider_line *line = &config.options.providers[index];

	return names_a_file(line) ? listed[index] : provider_find(line->name);
}

struct provider *provider_for_subnet(__be64 prefix)
{
	const struct options *options = &config.options;
	struct provider *fallback = provider_find(DEFAULT_PROVIDER_NAME);

	for (size_t i = 0; i < options->provider_count; i++) {
		struct provider *provider = line_provider(i);

		if (options->providers[i].is_default)
			fallback = provider;
		else if (options->providers[i].prefix == be64toh(prefix) &&
			 (provider || providers_are_unknown()))
			return provider;
	}
	return fallback;
}

/* The monitor goes by the file alone, as a provider chooses its name. That is honoured here too. */
static bool goes_by(const struct provider *provider, const char *word)
{
	return provider_file_is_called(provider->path, word) || !strcasecmp(word, provider->name);
}

bool provider_is_denied_qkey(const struct provider *provider, const struct options *options)
{
	ARRAY_FOREACH(name, options->withhold_qkey, options->withhold_qkey_count)
		if (goes_by(provider, *name))
			return true;
	return false;
}

void providers_explain(void (*say)(void *context, const char *text), void *context)
{
	char text[IPC_TEXT_SIZE];

	for (size_t i = 0; i < config.options.provider_count; i++) {
		const struct provider_line *line = &config.options.providers[i];

		snprintf(text, sizeof(text), "the options name provider %s, which is not loaded%s",
			 line->name, line->is_default ? "" : "; the default serves its subnet");
		if (!line_provider(i))
			say(context, text);
	}
	ARRAY_FOREACH(name, config.options.withhold_qkey, config.options.withhold_qkey_count) {
		const struct provider *provider = provider_next(NULL);

		while (provider && !goes_by(provider, *name))
			provider = provider_next(provider);
		if (!provider)
			snprintf(text, sizeof(text),
				 "withhold_qkey %.200s matches no provider, so it withholds "
				 "nothing; "
				 "give the file that `ibacmctl status` shows",
				 *name);
		else
			snprintf(text, sizeof(text),
				 "withhold_qkey %.64s matches only the name that a provider gives "
				 "itself, and can change; write `withhold_qkey %.200s`",
				 *name, provider->path);
		if (!provider || !provider_file_is_denied_qkey(provider->path, &config.options))
			say(context, text);
	}
}

static void log_text(UNUSED void *context, const char *text)
{
	log_warning("%s", text);
}

void providers_log_explanation(void)
{
	if (!owes_explanation || providers_are_unknown())
		return;
	owes_explanation = false;
	providers_explain(log_text, NULL);
}
