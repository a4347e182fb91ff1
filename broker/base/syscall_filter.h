/* The broker's system call filter. */
#ifndef BROKER_BASE_SYSCALL_FILTER_H
#define BROKER_BASE_SYSCALL_FILTER_H

/* Needs no_new_privs. */
int broker_filter_load(void);

#endif
