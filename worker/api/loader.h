/* Finds and loads the provider. Both steps exit on failure. */
#ifndef WORKER_API_LOADER_H
#define WORKER_API_LOADER_H

/* Before the sandbox closes: a path by which this user can open the provider's file. */
const char *provider_locate(const char *path);
/* After it has closed: fills in worker.provider and worker.ext. `path` is for messages. */
void provider_load(const char *location, const char *path);

#endif
