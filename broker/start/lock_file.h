/* The lock that keeps a second daemon from starting. */
#ifndef BROKER_START_LOCK_FILE_H
#define BROKER_START_LOCK_FILE_H

/* Writes this process's pid. Returns the descriptor that the monitor must hold, or logs why not. */
int lock_file_take(const char *path);

#endif
