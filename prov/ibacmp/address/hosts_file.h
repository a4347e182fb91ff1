/* The hosts file, read and kept once for all endpoints. */
#ifndef IBACMP_ADDRESS_HOSTS_FILE_H
#define IBACMP_ADDRESS_HOSTS_FILE_H

#include "cache.h"

/* Reads it on the first call. Empty unless addr_preload is on. */
struct address_cache *hosts_file(void);
/* Keeps the old contents if the new cannot be read. */
void hosts_file_reload(void);
void hosts_file_forget(void);

#endif
