/* Confines the worker. docs/security.md says what each layer stops. */
#ifndef WORKER_SANDBOX_SANDBOX_H
#define WORKER_SANDBOX_SANDBOX_H

#include <seccomp.h>

#include "ipc/worker_messages.h"

/* Checks that it was started without privileges. Like sandbox_enter(), it exits on failure. */
void sandbox_check_start(void);
/* Needs the options, and a process with one thread. Returns a mask of enum sandbox_layer. */
uint32_t sandbox_enter(const char *provider_path, const struct provider_grants *grants);

/* For a libseccomp architecture, and the process `self`. The caller releases `*filter`. */
int syscall_filter_build(scmp_filter_ctx *filter, uint32_t architecture, pid_t self,
			 const struct provider_grants *grants);

#endif
