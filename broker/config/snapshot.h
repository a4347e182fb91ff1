/* Everything that the configuration files say, read and checked at one time. */
#ifndef BROKER_CONFIG_SNAPSHOT_H
#define BROKER_CONFIG_SNAPSHOT_H

#include "broker/config/address_file.h"
#include "broker/config/provider_files.h"

enum {
	DROP_INS_MAX = 1024
};

enum config_purpose {
	CONFIG_FOR_START, /* leaves the preload files to the providers, so as not to wait twice */
	CONFIG_FOR_RELOAD,
	CONFIG_FOR_CHECK,
	CONFIG_FOR_STRICT_CHECK /* doubts unknown options and providers too */
};

struct config_snapshot;

struct config_sources {
	/* From the command line. NULL is the default file, which need not exist. */
	const char *options_path;
	const char *address_path;
	/* For options with no provider_lib_path. With NULL, providers are not looked for at all. */
	const char *provider_directory;
	enum config_purpose purpose;
	/* May be NULL. Hears of each file that drew no diagnostic, and of an absent default one. */
	void (*passed)(const char *path, bool exists);
	/*
	 * May be NULL. Called to give up root when all else has been read, and the hosts and route
	 * files are open and not yet parsed. An error from it ends the reading.
	 */
	int (*before_preload)(const struct config_snapshot *snapshot);
};

struct config_snapshot {
	struct options options;
	struct address_file addresses;
	bool has_address_file;
	struct provider_files providers;
	uint64_t preload_stamp; /* differs once a preload file has been changed or replaced */
	char *notes;		/* every diagnostic, each ending in a newline */
	char *first_error;	/* the first of those that is an error, or "" */
	unsigned errors, doubts;
};

/*
 * A wrong line, or a file that cannot be read, is left out and complained about. This takes as long
 * as the files are large. Like the next two, it leaves nothing to free when it fails.
 */
int config_snapshot_take(struct config_snapshot *snapshot, const struct config_sources *sources);

/* These pass a snapshot to another process of the same build, through an empty regular file. */
int config_snapshot_write(const struct config_snapshot *snapshot, int fd);
int config_snapshot_read(struct config_snapshot *snapshot, int fd);

/* Gives each of the notes. */
void config_snapshot_tell(const struct config_snapshot *snapshot, void (*say)(const char *text));
void config_snapshot_free(struct config_snapshot *snapshot);

#endif
