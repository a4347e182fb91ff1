/* What the system's resolver, such as /etc/hosts or DNS, knows of a host. */
#ifndef IPC_CLI_CTL_SYSTEM_NAMES_H
#define IPC_CLI_CTL_SYSTEM_NAMES_H

#include <util/key.h>

struct system_names {
	struct acm_key keys[4]; /* the first few */
	size_t count;
};

struct system_names system_addresses_of(const char *name);
/* Without their domains, as ibacm serves a host's name. */
struct system_names system_names_of(const struct acm_key *ip);

#endif
