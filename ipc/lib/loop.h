/* A single-threaded event loop with timers. Watches and timers are embedded in their owners. */
#ifndef IPC_LIB_LOOP_H
#define IPC_LIB_LOOP_H

#include <sys/epoll.h>

#include <util/base.h>

struct watch {
	int fd;
	uint32_t events;
	void (*ready)(struct watch *watch, uint32_t events);
};

/* Zeroed, with `expired` set, a timer is ready to start. It fires once. */
struct timer {
	void (*expired)(struct timer *timer);
	uint64_t due_ms; /* 0 while stopped */
	struct timer *child, *sibling, *previous;
};

enum {
	LOOP_BATCH = 64
};

struct loop {
	int epoll_fd;
	struct watch clock;
	uint64_t clock_due_ms;
	struct timer *timers;
	struct epoll_event batch[LOOP_BATCH];
	int batch_next, batch_size;
	uint64_t turn_us; /* when this turn began */
	bool has_work;	  /* of its owner's, so the next turn does not sleep */
};

int loop_open(struct loop *loop);
void loop_close(struct loop *loop);
/* Sleeps until something is due, and handles it. */
void loop_turn(struct loop *loop);

int loop_add(struct loop *loop, struct watch *watch);
void loop_change(struct loop *loop, struct watch *watch, uint32_t events);
/* Safe from any handler: the watch is not called again. The descriptor stays open. */
void loop_remove(struct loop *loop, struct watch *watch);

/* One time for all that a turn decides, so that nothing expires between two looks at the clock. */
static inline uint64_t turn_ms(const struct loop *loop)
{
	return loop->turn_us / 1000;
}

uint64_t now_ms(void);
/* Cheaper, and as old as the kernel's last tick. */
uint64_t now_ms_roughly(void);
uint64_t now_us(void);

/* Starting a running timer moves it. */
void timer_start(struct loop *loop, struct timer *timer, uint64_t delay_ms);
void timer_stop(struct loop *loop, struct timer *timer);

static inline bool timer_is_running(const struct timer *timer)
{
	return timer->due_ms != 0;
}

#endif
