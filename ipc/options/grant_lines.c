#include "ipc/options/grant_lines.h"

#include <errno.h>

#include "ipc/options/line_reader.h"
#include "ipc/options/option_table.h"

enum {
	DEFAULT_SHM_SIZE = 64 << 20
};

static const struct option_unit size_units[] = {{" b byte bytes ", 1},
						{" k kb kib ", 1 << 10},
						{" m mb mib ", 1 << 20},
						{" g gb gib ", 1 << 30},
						{0}};
static const struct option_spec size_spec = {
	.type = OPTION_NUMBER, .least = 4096, .most = 1 << 30, .units = size_units};

static bool is_full_path(const char *word)
{
	return *word == '/' && strlen(word) < PATH_MAX;
}

/* NULL after a diagnostic, or with `reader->error` set. */
static struct grantee *find_or_add(struct grantees *grantees, struct line_reader *reader)
{
	struct grantee *added = &grantees->items[grantees->count];

	ARRAY_FOREACH(known, grantees->items, grantees->count)
		if (!strcmp(known->file, reader->words[1]))
			return known;
	if (grantees->count == GRANTEES_MAX) {
		line_error(reader, "only %d providers may have grants", GRANTEES_MAX);
		return NULL;
	}
	*added = (struct grantee){.file = strdup(reader->words[1])};
	if (!added->file) {
		reader->error = -ENOMEM;
		return NULL;
	}
	grantees->count++;
	return added;
}

int grantees_read_umad(struct grantees *grantees, struct line_reader *reader, size_t count)
{
	struct grantee *grantee;

	/* A further word may be "no". */
	if (count != 2 || !is_full_path(reader->words[1]))
		return 0;
	grantee = find_or_add(grantees, reader);
	if (grantee)
		grantee->grants.umad = true;
	return reader->error ? reader->error : 1;
}

/* Takes NAME, /NAME as shm_open() has it, and /dev/shm/NAME, each with or without a final star. */
static bool prefix_parse(const char *word, char prefix[SHM_NAME_SIZE])
{
	size_t length;

	word += strncmp(word, SHM_DIRECTORY, strlen(SHM_DIRECTORY)) ? *word == '/'
								    : strlen(SHM_DIRECTORY);
	length = strcspn(word, "*");
	if (length >= SHM_NAME_SIZE || (word[length] && word[length + 1]))
		return false;
	copy_text(prefix, length + 1, word);
	return shm_name_is_valid(prefix);
}

/* Another provider whose objects could have the same names, or NULL. */
static const struct grantee *find_rival(const struct grantees *grantees, const char *file,
					const char *prefix)
{
	ARRAY_FOREACH(other, grantees->items, grantees->count)
		if (strcmp(other->file, file) &&
		    (shm_name_is_under(prefix, other->grants.shm_prefix) ||
		     shm_name_is_under(other->grants.shm_prefix, prefix)))
			return other;
	return NULL;
}

int grantees_read_shared_memory(struct grantees *grantees, struct line_reader *reader, size_t count)
{
	char *const *words = reader->words;
	char prefix[SHM_NAME_SIZE];
	int64_t size = DEFAULT_SHM_SIZE;
	const struct grantee *rival;
	struct grantee *grantee;

	if (count < 3 || !is_full_path(words[1]) || !prefix_parse(words[2], prefix) ||
	    (count > 3 && option_parse(&size_spec, words + 3, count - 3, &size) != count - 3))
		return 0;
	rival = find_rival(grantees, words[1], prefix);
	if (rival)
		line_error(reader, "the prefix %s overlaps %s, which %.200s has; choose another",
			   prefix, rival->grants.shm_prefix, rival->file);
	grantee = rival ? NULL : find_or_add(grantees, reader);
	if (grantee) {
		if (*grantee->grants.shm_prefix && strcmp(grantee->grants.shm_prefix, prefix))
			line_doubt(reader,
				   "this provider already had the prefix %s; the later line wins",
				   grantee->grants.shm_prefix);
		COPY_TEXT(grantee->grants.shm_prefix, prefix);
		grantee->grants.shm_size = (uint64_t)size;
	}
	return reader->error ? reader->error : (int)count - 1;
}

void grantees_free(struct grantees *grantees)
{
	ARRAY_FOREACH(grantee, grantees->items, grantees->count)
		free(grantee->file);
	grantees->count = 0;
}

struct provider_grants grantees_find(const struct grantees *grantees, const char *file)
{
	ARRAY_FOREACH(grantee, grantees->items, grantees->count)
		if (!strcmp(grantee->file, file))
			return grantee->grants;
	return (struct provider_grants){0};
}
