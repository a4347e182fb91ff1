/* The address file, ibacm_addr.cfg(5). */
#ifndef BROKER_CONFIG_ADDRESS_FILE_H
#define BROKER_CONFIG_ADDRESS_FILE_H

#include <stdio.h>

#include <infiniband/acm_ext.h>

#include "ipc/options/diagnostics.h"

enum {
	ADDRESS_FILE_MAX_LINES = 16384
};

struct address_line {
	struct acm_key key;
	char text[ACM_MAX_ADDRESS]; /* as written */
	char device[IBV_SYSFS_NAME_MAX];
	uint8_t port;
	uint16_t pkey; /* 0 is `default` */
};

/* No two lines have the same key. */
struct address_file {
	struct address_line *lines;
	size_t count;
};

/* As options_read(). IP addresses are left out, with a doubt, unless `allow_ips`. */
int address_file_read(struct address_file *addresses, FILE *file, const char *name, bool allow_ips,
		      struct diagnostics *diagnostics);
void address_file_free(struct address_file *addresses);

#endif
