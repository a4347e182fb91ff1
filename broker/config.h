/* The configuration in force, and its replacement on a reload. */
#ifndef BROKER_CONFIG_H
#define BROKER_CONFIG_H

#include "ipc/config/snapshot.h"

/* From the command line. A NULL path is the default file, which need not exist. */
struct arguments {
	const char *options_path;
	const char *address_path;
	bool systemd;
};

extern struct config_snapshot config;
extern struct arguments arguments;

/* At the start, as root: reads the files and opens the log. A bad line costs only itself. */
void config_load(const char *provider_directory);

/* A path, or a name that log_open() knows. */
const char *config_log_destination(const struct options *options);

/*
 * Takes over what privileged_read_config() gave. Reopens the log, and applies the files unless they
 * hold an error. What there is to say goes to the log, and to `say`.
 */
int config_replace(int snapshot, void (*replaced)(const struct config_snapshot *old),
		   void (*say)(const char *text));

#endif
