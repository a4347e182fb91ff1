/* The options file, ibacm_opts.cfg(5). */
#ifndef IPC_OPTIONS_OPTIONS_H
#define IPC_OPTIONS_OPTIONS_H

#include <limits.h>
#include <stdio.h>

#include <util/base.h>

#include "ipc/options/diagnostics.h"
#include "ipc/options/grant_lines.h"
#include "ipc/options/option_settings.h"

enum {
	OPTIONS_COUNT = 35, /* rows of option_table.c */
	OPTIONS_MAX_PROVIDER_LINES = 64,
	OPTIONS_MAX_FOREIGN_BYTES = 262144 /* of lines that are left to providers */
};

enum switch_value {
	SWITCH_NO,
	SWITCH_YES,
	SWITCH_AUTO,
	SWITCH_LIST /* which is in the option's text */
};

enum server_mode {
	SERVER_UNIX,
	SERVER_LOOP,
	SERVER_OPEN
};

enum route_preload_source {
	ROUTES_FROM_NOWHERE,
	ROUTES_FROM_FILE,
	ROUTES_FROM_SA
};

/* `provider NAME PREFIX|default`. A NAME with a slash or ".so" in it is a file. */
struct provider_line {
	char *name;
	bool is_default;
	uint64_t prefix; /* host order */
};

static inline bool provider_word_is_file(const char *word)
{
	return strchr(word, '/') || strstr(word, ".so");
}

/* Numbers, switches and choices are all int64_t; a choice is its index in the manual's order. */
struct options {
	char *log_file; /* a path, "stdout" or "stderr"; "" when the file names none */
	int64_t log_level;
	int64_t umad_debug_level;
	char *lock_file;
	int64_t server_mode; /* enum server_mode */
	int64_t server_port;
	int64_t librdmacm_socket; /* enum switch_value */
	int64_t acme_plus_kernel_only;
	char *provider_lib_path; /* "" for the directory that came with the program */
	int64_t support_ips_in_addr_cfg;
	int64_t timeout;
	int64_t retries;
	int64_t failure_timeout;
	int64_t sa_depth;      /* 0 is `auto`, the default */
	int64_t resolve_depth; /* likewise */
	int64_t send_depth;    /* likewise */
	int64_t recv_depth;
	int64_t addr_prot;
	int64_t route_prot;
	int64_t loopback_prot;
	int64_t addr_timeout;
	int64_t route_timeout;
	int64_t min_mtu;
	int64_t min_rate;
	int64_t route_preload; /* enum route_preload_source */
	char *route_data_file;
	int64_t addr_preload; /* 0 is none */
	char *addr_data_file;
	int64_t sa_recheck;
	int64_t sa_tables;
	int64_t service_id_routing; /* enum switch_value */

	struct provider_line providers[OPTIONS_MAX_PROVIDER_LINES];
	size_t provider_count;
	char *withhold_qkey[OPTIONS_MAX_PROVIDER_LINES]; /* names, or full paths */
	size_t withhold_qkey_count;
	struct grantees grantees;

	/*
	 * For providers, which read options with parsers of their own: every accepted or unknown
	 * line, as `name value\n` with nothing else. Reading it gives the same options again.
	 */
	char *clean_text;

	char *texts[OPTIONS_COUNT]; /* each value as text; the paths above point to these */
	struct option_settings settings;
	size_t foreign_bytes;
};

/*
 * A NULL `file` gives the defaults, and so does a line that is complained about. `name` is for
 * messages. Fails only when the file cannot be read or memory runs out, leaving nothing to free.
 */
int options_read(struct options *options, FILE *file, const char *name,
		 struct diagnostics *diagnostics);
/* Reads one more file, whose lines override those so far. After a failure, some of them may. */
int options_add(struct options *options, FILE *file, const char *name,
		struct diagnostics *diagnostics);
void options_free(struct options *options);

static inline bool log_is_file(const char *destination)
{
	return strcmp(destination, "journal") && strcmp(destination, "stdout") &&
	       strcmp(destination, "stderr");
}

/* The preload files, or NULL for one that is not turned on. */
static inline const char *options_hosts_file(const struct options *options)
{
	return options->addr_preload ? options->addr_data_file : NULL;
}

static inline const char *options_route_file(const struct options *options)
{
	return options->route_preload == ROUTES_FROM_FILE ? options->route_data_file : NULL;
}

/* The name of an option that differs and that any provider may have read, or NULL. */
const char *options_change_for_providers(const struct options *old, const struct options *new);

/* As acm_option_text() and acm_option_number(). */
const char *options_text(const struct options *options, const char *name);
int64_t options_number(const struct options *options, const char *name);

/* Writes a commented file that gives the defaults, for `ib_acme -O`. */
int options_write_defaults(FILE *out);

#endif
