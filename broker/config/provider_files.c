#include "broker/config/provider_files.h"

#include <dirent.h>
#include <errno.h>
#include <strings.h>
#include <sys/stat.h>

_Static_assert(OPTIONS_MAX_PROVIDER_LINES <= 64, "provider_file.lines has a bit for each");

struct search {
	struct provider_files *found;
	const struct options *options;
	const char *directory;
	struct diagnostics *diagnostics;
};

void provider_name_guess(const char *path, char name[ACM_MAX_PROV_NAME])
{
	const char *base = basename(path);
	char *suffix;

	copy_text(name, ACM_MAX_PROV_NAME, strncmp(base, "lib", 3) != 0 ? base : base + 3);
	suffix = strstr(name, ".so");
	if (suffix)
		*suffix = '\0';
}

bool provider_files_suggest(const struct provider_files *found, const char *name)
{
	ARRAY_FOREACH(file, found->files, found->count)
		if (provider_file_is_called(file->path, name))
			return true;
	return false;
}

bool provider_file_is_called(const char *path, const char *word)
{
	char guess[ACM_MAX_PROV_NAME];

	provider_name_guess(path, guess);
	return !strcmp(word, path) || !strcasecmp(word, guess);
}

bool provider_file_is_denied_qkey(const char *path, const struct options *options)
{
	ARRAY_FOREACH(word, options->withhold_qkey, options->withhold_qkey_count)
		if (provider_file_is_called(path, *word))
			return true;
	return false;
}

static bool is_same_file(const char *a, const char *b)
{
	struct stat file_a, file_b;

	return !strcmp(a, b) || (!stat(a, &file_a) && !stat(b, &file_b) &&
				 file_a.st_dev == file_b.st_dev && file_a.st_ino == file_b.st_ino);
}

/* Links are not followed, since a file's name suggests its provider's. */
static void make_absolute(char path[PATH_MAX], const char *directory, const char *name)
{
	size_t used = 0;

	if (*(*directory ? directory : name) != '/' && getcwd(path, PATH_MAX - 1)) {
		used = strlen(path);
		path[used++] = '/';
	}
	snprintf(path + used, PATH_MAX - used, "%s%s%s", directory, *directory ? "/" : "", name);
}

static void add_file(const struct search *search, const char *name, uint64_t lines)
{
	struct provider_files *found = search->found;
	struct provider_file added = {.lines = lines};

	make_absolute(added.path, strchr(name, '/') ? "" : search->directory, name);
	ARRAY_FOREACH(file, found->files, found->count)
		if (is_same_file(file->path, added.path)) {
			file->lines |= lines;
			return;
		}
	added.is_missing = lines && stat(added.path, &(struct stat){0});
	if (added.is_missing) {
		diagnostics_say(search->diagnostics, added.path, "this provider cannot be read: %s",
				strerror(errno));
		search->diagnostics->doubts++;
	}
	if (found->count < PROVIDER_FILES_MAX) {
		found->files[found->count++] = added;
		return;
	}
	diagnostics_say(search->diagnostics, added.path,
			"left out, as there may be only %d providers", PROVIDER_FILES_MAX);
	search->diagnostics->doubts++;
}

static bool is_asked_for(const struct options *options, const char *name)
{
	bool has_default = false;

	ARRAY_FOREACH(line, options->providers, options->provider_count) {
		if (!strcasecmp(line->name, name))
			return true;
		has_default |= line->is_default;
	}
	return !has_default && !strcasecmp(name, DEFAULT_PROVIDER_NAME);
}

/*
 * libX.so.1.0.0 may be a library that a provider needs, and libX.so.org one that was put aside. So
 * only the first kind is loaded, and only when the options ask for an X that has no other file.
 */
static void consider_suffixed(const struct search *search, const char *file)
{
	const char *suffix = strstr(file, ".so.") + strlen(".so");
	char name[ACM_MAX_PROV_NAME], path[PATH_MAX];

	provider_name_guess(file, name);
	if (provider_files_suggest(search->found, name))
		return;
	if (!suffix[strspn(suffix, ".0123456789")] && is_asked_for(search->options, name)) {
		add_file(search, file, 0);
		return;
	}
	snprintf(path, sizeof(path), "%s/%s", search->directory, file);
	diagnostics_say(search->diagnostics, path,
			"not loaded, as its name does not end in .so; if it is a provider to use, "
			"write `provider %s default`, or a subnet prefix for default",
			file);
}

static bool ends_in_so(const char *name)
{
	const char *suffix = strrchr(name, '.');

	return suffix && !strcmp(suffix, ".so");
}

static int is_library(const struct dirent *entry)
{
	return entry->d_type != DT_DIR &&
	       (ends_in_so(entry->d_name) || strstr(entry->d_name, ".so."));
}

/* Plain names come first, and of the rest the highest version. */
static int by_preference(const struct dirent **a, const struct dirent **b)
{
	const bool a_is_plain = ends_in_so((*a)->d_name), b_is_plain = ends_in_so((*b)->d_name);

	if (a_is_plain != b_is_plain)
		return a_is_plain ? -1 : 1;
	return a_is_plain ? alphasort(a, b) : versionsort(b, a);
}

static void add_directory(const struct search *search)
{
	struct dirent **entries = NULL;
	const int count = scandir(search->directory, &entries, is_library, by_preference);

	if (count < 0)
		diagnostics_say(search->diagnostics, search->directory,
				"cannot read the providers here: %s; check provider_lib_path",
				strerror(errno));
	for (int i = 0; i < count; i++) {
		if (ends_in_so(entries[i]->d_name))
			add_file(search, entries[i]->d_name, 0);
		else
			consider_suffixed(search, entries[i]->d_name);
		free(entries[i]);
	}
	free(entries);
}

int provider_files_find(struct provider_files *found, const struct options *options,
			const char *directory, struct diagnostics *diagnostics)
{
	const struct search search = {found, options, directory, diagnostics};

	*found =
		(struct provider_files){.files = calloc(PROVIDER_FILES_MAX, sizeof(*found->files))};
	if (!found->files)
		return -ENOMEM;
	for (size_t i = 0; i < options->provider_count; i++)
		if (provider_word_is_file(options->providers[i].name))
			add_file(&search, options->providers[i].name, UINT64_C(1) << i);
	add_directory(&search);
	return 0;
}

void provider_files_free(struct provider_files *found)
{
	free(found->files);
	*found = (struct provider_files){0};
}
