/*
 * Reading from and closing a client's socket, with a bound on how long that can take.
 *
 * Before Linux 6.16 a client cannot be kept from attaching descriptors. The kernel closes them on
 * our thread, and such a close can wait for as long as their owner chose. A signal ends the wait,
 * so a timer ticks while clients are being served, and ticks fast where a wait is likely.
 */
#ifndef BROKER_CLIENTS_STALL_GUARD_H
#define BROKER_CLIENTS_STALL_GUARD_H

#include <sys/socket.h>

#include <util/base.h>

#ifndef SO_PASSRIGHTS
#define SO_PASSRIGHTS 83 /* since Linux 6.16 */
#endif

int stall_guard_start(void);

/* False if the kernel lets nobody attach a descriptor here, so that plain calls cannot wait. */
bool stall_guard_is_needed(int fd);

/* True for a while after any client has attached a descriptor. */
bool stall_guard_is_wary(void);

/* Returns the number of bytes, or a negative errno. */
ssize_t guarded_receive(int fd, void *buffer, size_t size);
/* `is_drained` if the end of the stream has been read, so that nothing can be attached. */
void guarded_close(int fd, bool is_drained);

#endif
