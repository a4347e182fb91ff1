/* Fills the path cache from route_data_file. It has no P_Keys, so it serves only 0xffff. */
#ifndef IBACMP_PATH_ROUTE_FILE_H
#define IBACMP_PATH_ROUTE_FILE_H

#include "cache.h"

/* This outlasts a flap of the link, so that paths which were dropped do not come back. */
struct route_file {
	bool has_been_read;
	uint64_t digest; /* of the port's rows */
};

/* Changes nothing if the file cannot be read, or has the same rows as before. */
void route_file_load(struct route_file *file, struct path_cache *cache);

#endif
