/* The configuration in force. */
#ifndef BROKER_BASE_CONFIG_H
#define BROKER_BASE_CONFIG_H

#include "broker/config/snapshot.h"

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

/* Puts what the reader last read in force, and leaves the old in `other`. Twice undoes it. */
void config_exchange(struct config_snapshot *other);

/* A path, or a name that log_open() knows. */
const char *config_log_destination(const struct options *options);
const char *config_default_log(void);
const char *config_provider_directory(void);

/*
 * For an option that only the daemon's start acts on, what it was then. Its line is 0 if no file
 * set it. NULL for any other option.
 */
const struct option_setting *config_setting_at_start(const char *name);

/* As the options were at the start, when sockets are made. */
bool config_offers_librdmacm_socket(void);

#endif
