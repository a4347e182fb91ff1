/*
 * Without CAP_DAC_OVERRIDE even root cannot pass through a private home directory. Directories are
 * therefore pinned while the broker still has it, and files are found through them later.
 */
#ifndef BROKER_PINNED_PATH_H
#define BROKER_PINNED_PATH_H

/* Remembers the directory that holds `path`, if it can be reached now. */
void path_pin(const char *path);

/* These return a descriptor or a negative errno, and never wait for a FIFO or a terminal. */
int path_open(const char *path, int flags);
int path_open_regular(const char *path);

#endif
