/* The kernel as a client. */
#ifndef BROKER_CLIENTS_KERNEL_H
#define BROKER_CLIENTS_KERNEL_H

/* Answers on a socket from the service manager, or on one of its own if that is -1. */
void kernel_listen(int fd);

#endif
