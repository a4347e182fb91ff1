/*
 * The route file is a picture of the subnet from some time ago, with no partitions in it. So it
 * serves only full members of the default partition, and is read once for each port: what a new SM,
 * a flap or the SA has removed comes back only with a file that has other rows.
 */
#ifndef IBACMP_ROUTE_FILE_H
#define IBACMP_ROUTE_FILE_H

#include "common.h"

void route_file_load(struct endpoint *endpoint);
void route_file_reload(struct endpoint *endpoint);

#endif
