/* Finds out why a look-up failed, by asking the daemon further questions. */
#ifndef IPC_CLI_CTL_DIAGNOSIS_H
#define IPC_CLI_CTL_DIAGNOSIS_H

#include "ipc/cli/ctl/explanation.h"

/* For a request that the provider failed. Adds the remaining steps, and concludes. */
void diagnose(struct explanation *explanation);

#endif
