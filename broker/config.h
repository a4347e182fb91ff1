/* The configuration in force, and its replacement on a reload. */
#ifndef BROKER_CONFIG_H
#define BROKER_CONFIG_H

#include "ipc/config/address_file.h"
#include "ipc/config/options.h"

struct config {
	struct options options;
	struct address_file addresses;
	bool has_address_file;
};

/* From the command line. A NULL path is the default file, which need not exist. */
struct arguments {
	const char *options_path;
	const char *address_path;
	bool systemd;
};

extern struct config config;
extern struct arguments arguments;

/* Reads both files and opens the log. A bad line costs only itself. */
void config_load(void);

struct config_hooks {
	bool (*has_providers)(const struct options *options);
	void (*replaced)(const struct config *old);
};

/*
 * Reopens the log, and applies the files unless they hold an error. What there is to say goes to
 * the log, and to `say` unless that is NULL.
 */
int config_replace(const struct config_hooks *hooks, void (*say)(void *context, const char *text),
		   void *context);

/* Returns a sealed file with the options in force, for one worker. */
int config_open_for_worker(void);

#endif
