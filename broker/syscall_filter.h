/* The broker's system call filter. */
#ifndef BROKER_SYSCALL_FILTER_H
#define BROKER_SYSCALL_FILTER_H

/* Needs no_new_privs. */
int broker_filter_load(void);

#endif
