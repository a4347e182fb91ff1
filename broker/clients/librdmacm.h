/*
 * What is particular to librdmacm's connections. It numbers no request, reads once after each, and
 * gives up when a signal interrupts that. Each later reply would then answer the wrong request.
 */
#ifndef BROKER_CLIENTS_LIBRDMACM_H
#define BROKER_CLIENTS_LIBRDMACM_H

#include "broker/clients/inbox.h"
#include "broker/clients/query.h"
#include "ipc/loop.h"

/* Zeroed, it is that of any other client. */
struct librdmacm_state {
	struct timer timer;
	int fd;
	bool is_librdmacm;
	bool is_in_other_namespace;
	bool is_out_of_step;
	bool path_may_be_unread;
	/* While that path is one that it had to wait for. */
	LIST_ENTRY(librdmacm_state) link;
	union ibv_gid awaited_gid;
};

void librdmacm_attach(struct librdmacm_state *state, int fd);
void librdmacm_detach(struct librdmacm_state *state);

/* Adds to a query what its connection says about it. */
void librdmacm_qualify(const struct librdmacm_state *state, struct query *query);

/* Looks a little later whether the reply to `request` has been read. */
void librdmacm_note_reply(struct librdmacm_state *state, const struct acm_hdr *request,
			  const struct acm_hdr *reply);
/* After that call, for a path that was not at hand when it was asked for. */
void librdmacm_note_wait(struct librdmacm_state *state, const union ibv_gid *dgid);
/* For a connection that an earlier broker served, and may have found out of step. */
void librdmacm_note_restart(struct librdmacm_state *state);
/* A program that gave up on a path asks the kernel for it, and goes on when the kernel has it. */
void librdmacm_before_kernel_gets(const union ibv_gid *dgid);

/* Whether the request at the start of `inbox` is one that its sender could give up on. */
bool librdmacm_may_give_up(const struct librdmacm_state *state, const struct inbox *inbox);
/* The length of a second such request that has come in behind that one, or 0. */
size_t librdmacm_second_request(const struct inbox *inbox);

#endif
