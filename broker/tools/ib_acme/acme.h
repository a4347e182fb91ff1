/*
 * What ib_acme was asked to do, and the parts that do it. Scripts parse what these print, so it is
 * the same as rdma-core's ib_acme prints, line for line, with errors on standard output.
 */
#ifndef BROKER_TOOLS_IB_ACME_ACME_H
#define BROKER_TOOLS_IB_ACME_ACME_H

#include "broker/tools/ib_acme/range.h"
#include "broker/tools/ib_acme/service.h"

/* The letters of -f. */
enum address_format {
	FORMAT_IP = 'i',
	FORMAT_NAME = 'n',
	FORMAT_LID = 'l',
	FORMAT_GID = 'g',
	FORMAT_UNSPECIFIED = 'u'
};

enum counters_view {
	COUNTERS_NONE,
	COUNTERS_ROW, /* of `counters_index`, where 0 is the totals */
	COUNTERS_COLUMN,
	COUNTERS_ALL,
	COUNTERS_OF_SOURCE
};

struct job {
	struct names services, sources, destinations;
	enum address_format format;
	long repetitions;
	bool verify, cached_only, verbose;

	enum counters_view counters;
	long counters_index;
	bool list_endpoints;
	long endpoint_index; /* 0 for all */

	const char *address_file, *options_file; /* NULL unless they are to be written */
	const char *directory;
};

/* A word of -s or -d, once an unspecified format has been settled by the host's resolver. */
struct address {
	enum address_format format;
	const char *text;
	const char *hint; /* what the word may have been meant as, should it fail; or NULL */
	char looked_up[INET6_ADDRSTRLEN];
};

void address_settle(struct address *address, enum address_format format, const char *word);
/* For FORMAT_IP and FORMAT_NAME. A bad IP address is reported, as the `role` address. */
int address_to_entry(struct acm_ep_addr_data *entry, enum address_format format, const char *text,
		     const char *role);

/* The client protocol numbers endpoints with one byte. Says so, and returns true, past that. */
bool index_is_past_limit(long index);

/* Whether every destination resolved. */
bool resolve_all(struct service *service, const struct job *job);

/* Whether there was what was asked for. */
bool counters_show(struct service *service, const struct job *job);
bool endpoints_show(struct service *service, const struct job *job);

/* Whether the file was written. */
bool address_file_generate(const struct job *job);
bool options_file_generate(const struct job *job);

#endif
