/* A made-up host under the real reconciler, and workers that record what they are told. */
#ifndef TESTS_UNIT_RECONCILER_WORLD_H
#define TESTS_UNIT_RECONCILER_WORLD_H

#include "broker/workers/provider.h"

enum {
	CARDS = 2,
	PORTS = 2,
	PKEYS = 4,
	IPS = 6,
	WORKERS = 2,
	MAX_EVENTS = 64
};

struct fake_port {
	bool active, ethernet;
	uint16_t lid, sm_lid, pkeys[PKEYS];
	unsigned subnet; /* also the worker that should serve it */
};

struct fake_card {
	bool present;
	unsigned plug_count;
	struct fake_port ports[PORTS];
	struct ibv_async_event events[MAX_EVENTS];
	size_t event_count;
	unsigned open_count;
};

struct fake_ip {
	bool present;
	unsigned card, port;
	uint16_t pkey;
};

extern struct fake_card cards[CARDS];
extern struct fake_ip ips[IPS];
extern struct provider workers[WORKERS];

/* fake_host.c */
void world_start(void);
void card_raise(unsigned card, unsigned port, enum ibv_event_type type);
/* Hands the broker the events that have been raised, and has it read the host. */
void world_notify(void);
/* Ends the turn. */
void world_reconcile(void);

/* recorder.c */
extern char calls[65536]; /* a letter for each: DPEA opens, dpea closes, R re-registers */
extern unsigned opens_to_fail;

/* Carries out up to `count` of the worker's calls, and checks that they nest. */
void worker_work(struct provider *worker, unsigned count);
void worker_die(struct provider *worker);
void workers_finish(void);
/* What the workers have open, as sorted lines with no ids in them. The caller frees it. */
char *workers_describe(void);

#endif
