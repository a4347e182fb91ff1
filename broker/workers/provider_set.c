/* Which providers there are, what they are called, and which of them serves a subnet. */
#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "broker/broker.h"
#include "broker/config.h"
#include "broker/pinned_path.h"
#include "broker/privilege.h"
#include "broker/workers/provider.h"

#define DEFAULT_PROVIDER "ibacmp"
#define NAME_CHARACTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_.+-"

static struct provider providers[MAX_PROVIDERS];
/* For each `provider` line that names a file, the provider of that file. */
static struct provider *listed[OPTIONS_MAX_PROVIDER_LINES];

struct provider *provider_next(const struct provider *previous)
{
	for (unsigned slot = previous ? previous->slot + 1 : 0; slot < MAX_PROVIDERS; slot++)
		if (providers[slot].path)
			return &providers[slot];
	return NULL;
}

/* "/x/libfoo.so.1" suggests "foo". */
static void guess_name(const char *path, char name[IPC_NAME_SIZE])
{
	const char *base = basename(path);
	char *suffix;

	copy_text(name, IPC_NAME_SIZE, strncmp(base, "lib", 3) != 0 ? base : base + 3);
	suffix = strstr(name, ".so");
	if (suffix)
		*suffix = '\0';
}

static bool is_same_file(const char *a, const char *b)
{
	AUTO_CLOSE int fd_a = path_open(a, O_PATH), fd_b = path_open(b, O_PATH);
	struct stat file_a, file_b;

	return !strcmp(a, b) || (!fstat(fd_a, &file_a) && !fstat(fd_b, &file_b) &&
				 file_a.st_dev == file_b.st_dev && file_a.st_ino == file_b.st_ino);
}

static struct provider *find_or_add(const char *directory, const char *file)
{
	struct provider *provider = NULL;
	char path[PATH_MAX];

	if (strchr(file, '/'))
		COPY_TEXT(path, file);
	else
		snprintf(path, sizeof(path), "%s/%s", directory, file);
	path_pin(path);
	while ((provider = provider_next(provider)))
		if (is_same_file(provider->path, path))
			return provider;
	for (unsigned slot = 0; slot < MAX_PROVIDERS; slot++)
		if (!providers[slot].path) {
			providers[slot] =
				(struct provider){.slot = slot, .path = must(strdup(path))};
			guess_name(path, providers[slot].name);
			return &providers[slot];
		}
	log_warning("%s is left out, as there may be only %d providers", path, MAX_PROVIDERS);
	return NULL;
}

static int is_provider_file(const struct dirent *entry)
{
	const char *suffix = strrchr(entry->d_name, '.');

	return suffix && !strcmp(suffix, ".so") && entry->d_type != DT_DIR;
}

static const char *provider_directory(const struct options *options)
{
	return *options->provider_lib_path ? options->provider_lib_path
					   : bundled_provider_directory();
}

/* Returns how many provider files there are. The caller frees each entry, and the list. */
static int list_directory(const char *directory, struct dirent ***entries)
{
	char itself[PATH_MAX];
	AUTO_CLOSE int fd = -1;
	int count;

	snprintf(itself, sizeof(itself), "%s/.", directory);
	fd = path_open(itself, O_RDONLY | O_DIRECTORY);
	count = fd < 0 ? -1 : scandirat(fd, ".", entries, is_provider_file, alphasort);
	if (count < 0)
		log_warning("cannot read the providers in %s: %s; check provider_lib_path",
			    directory, strerror(fd < 0 ? -fd : errno));
	return MAX(count, 0);
}

/* Returns a bit for each provider in the directory. */
static uint32_t scan_directory(const char *directory)
{
	struct dirent **entries = NULL;
	const int count = list_directory(directory, &entries);
	uint32_t found = 0;

	for (int i = 0; i < count; i++) {
		const struct provider *provider = find_or_add(directory, entries[i]->d_name);

		found |= provider ? provider_bit(provider) : 0;
		free(entries[i]);
	}
	free(entries);
	return found;
}

static bool names_a_file(const struct provider_line *line)
{
	return provider_word_is_file(line->name);
}

bool providers_exist(const struct options *options)
{
	struct dirent **entries = NULL;
	int count;

	ARRAY_FOREACH(line, options->providers, options->provider_count)
		if (names_a_file(line))
			return true;
	count = list_directory(provider_directory(options), &entries);
	for (int i = 0; i < count; i++)
		free(entries[i]);
	free(entries);
	return count > 0;
}

size_t providers_discover(bool renew)
{
	const struct options *options = &config.options;
	const char *directory = provider_directory(options);
	uint32_t in_options = 0, found;
	struct provider *provider = NULL;

	for (size_t i = 0; i < options->provider_count; i++) {
		const struct provider_line *line = &options->providers[i];

		listed[i] = names_a_file(line) ? find_or_add(directory, line->name) : NULL;
		in_options |= listed[i] ? provider_bit(listed[i]) : 0;
	}
	found = in_options | scan_directory(directory);
	while ((provider = provider_next(provider))) {
		provider->is_listed = in_options & provider_bit(provider);
		if (!(found & provider_bit(provider)))
			provider_retire(provider, GOAL_REMOVE);
		else if (!provider->starts || provider->goal == GOAL_REMOVE ||
			 (renew && provider->goal == GOAL_RUN))
			provider_retire(provider, GOAL_RUN);
	}
	return (size_t)__builtin_popcount(found);
}

/* When files claim one name: one that an option names wins, then one that is called after it. */
static int claim_strength(const struct provider *provider, const char *name)
{
	char guess[IPC_NAME_SIZE];

	guess_name(provider->path, guess);
	return provider->is_listed * 2 + !strcasecmp(guess, name);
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
	guess_name(loser->path, loser->name);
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
	struct provider *fallback = provider_find(DEFAULT_PROVIDER);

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

/* The name that its file suggests counts too, since a provider chooses the other itself. */
bool provider_may_use_qkey(const struct provider *provider)
{
	char guess[IPC_NAME_SIZE];

	guess_name(provider->path, guess);
	for (size_t i = 0; i < config.options.withhold_qkey_count; i++)
		if (!strcasecmp(config.options.withhold_qkey[i], provider->name) ||
		    !strcasecmp(config.options.withhold_qkey[i], guess))
			return false;
	return true;
}

void providers_explain(void (*say)(void *context, const char *text), void *context)
{
	for (size_t i = 0; i < config.options.provider_count; i++) {
		const struct provider_line *line = &config.options.providers[i];
		char text[IPC_TEXT_SIZE];

		snprintf(text, sizeof(text), "the options name provider %s, which is not loaded%s",
			 line->name, line->is_default ? "" : "; the default serves its subnet");
		if (!line_provider(i))
			say(context, text);
	}
}
