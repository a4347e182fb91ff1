/* The broker's own files of the adapters' nodes, which it gets from the monitor without waiting. */
#ifndef BROKER_HOST_UVERBS_FILES_H
#define BROKER_HOST_UVERBS_FILES_H

#include <util/base.h>

/*
 * Returns 0 if the next open() of `node` will succeed. Otherwise it asks for the file, and returns
 * the last error or else -EINPROGRESS. The host is read again when there is news.
 */
int uverbs_file_fetch(const char *node);
/* The file came, and was of no use. That stands as its error until the next one comes. */
void uverbs_file_fail(const char *node, int error);
/* Ends a reading of the adapter list. A file that is held can delay its adapter's removal. */
void uverbs_files_release(void);
bool uverbs_files_are_awaited(void);

/* The N of /dev/infiniband/uverbsN, or for any other path a number that no node has. */
uint32_t uverbs_node_number(const char *path);

#endif
