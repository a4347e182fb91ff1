/* The list form of service_id_routing: the ports and service ids that a QoS policy names. */
#ifndef IPC_OPTIONS_SERVICE_IDS_H
#define IPC_OPTIONS_SERVICE_IDS_H

#include <stddef.h>

enum {
	SERVICE_IDS_MAX_RANGES = 512 /* a port is four, one in each of rdma_cm's port spaces */
};

/*
 * Reads ports such as 4420 or 1000-1023, and ids such as 0x1234 or 0x10-0x1f, between spaces or
 * commas. Returns them as `0xFIRST-0xLAST ...` for the caller to free, or NULL if one is not valid.
 */
char *service_ids_parse(char *const *words, size_t count);

#endif
