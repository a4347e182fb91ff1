/* Which files the options make providers of. */
#ifndef BROKER_CONFIG_PROVIDER_FILES_H
#define BROKER_CONFIG_PROVIDER_FILES_H

#include <infiniband/acm_prov.h>

#include "ipc/options/options.h"

#define DEFAULT_PROVIDER_NAME "ibacmp"

enum {
	PROVIDER_FILES_MAX = 32
};

struct provider_file {
	char path[PATH_MAX]; /* absolute */
	uint64_t lines;	     /* a bit for each of options.providers that names this file */
	bool is_missing;
};

/* No file is there twice, under any of its names. */
struct provider_files {
	struct provider_file *files;
	size_t count;
};

/*
 * Lists the files that `provider` lines name, and then those in `directory`. A named file that is
 * missing is listed too, with a doubt. Fails only when memory runs out.
 */
int provider_files_find(struct provider_files *found, const struct options *options,
			const char *directory, struct diagnostics *diagnostics);
void provider_files_free(struct provider_files *found);

/* The name that a provider probably has, since only loading it tells: "foo" for /x/libfoo.so.1. */
void provider_name_guess(const char *path, char name[ACM_MAX_PROV_NAME]);
/* Whether `word` is this path, or the name that it suggests. No provider can change either. */
bool provider_file_is_called(const char *path, const char *word);
bool provider_file_is_denied_qkey(const char *path, const struct options *options);
/* Whether one of the files is called after this name. */
bool provider_files_suggest(const struct provider_files *found, const char *name);

#endif
