/* How the daemon's processes are confined, as `ibacmctl status` shows it. */
#ifndef IPC_CLI_CTL_CONFINEMENT_H
#define IPC_CLI_CTL_CONFINEMENT_H

#include "ipc/cli/ctl/output.h"

/* `layers` is a mask of enum sandbox_layer. */
struct text sandbox_text(uint32_t layers);
void json_add_sandbox(json_object *object, uint32_t layers);

/* The monitor and the broker. Workers are shown with their providers. */
void print_processes(const struct admin_daemon *daemon);
void json_add_process(json_object *parent, const char *name, const struct admin_process *process);

#endif
