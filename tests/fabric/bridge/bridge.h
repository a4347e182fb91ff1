/*
 * The bridge is one host's adapter and kernel. It reads the port's state from ibsim, and serves the
 * port through real file descriptors, which can be passed into a sandbox. In its directory:
 *
 *   umad.sock     a connection behaves like an open umad device
 *   uverbs.sock   a connection is the stand-in's device file
 *   control.sock  takes the orders of control.c
 *   class/        a tree to mount on /sys/class
 *   ../wire/      one socket for each host and each tap, for multicast and forged UD packets
 */
#ifndef TESTS_FABRIC_BRIDGE_H
#define TESTS_FABRIC_BRIDGE_H

#include "tests/fabric/simulator.h"

enum {
	FD_LIMIT = 256
};

/* What goes wrong on purpose. A count is how many more MADs are affected. */
struct faults {
	unsigned sa_loss; /* percent */
	unsigned sa_delay_ms;
	bool drops_tables, claims_omni_path;
	unsigned status, status_count;
	unsigned patch_at, patch_size, patch_count;
	uint8_t patch[MAD_SIZE];
	unsigned seed;
};

struct counts {
	unsigned long sa_requests, path_queries, joins, subscriptions, most_in_flight;
	unsigned long tables, sa_resends, reports, report_acks;
	unsigned long
		sa_packets; /* to and from the SA, with RMPP's segments and acknowledgements */
	unsigned long attaches, peer_packets_sent, multicasts;
};

extern struct faults faults;
extern struct counts counts;

/* main.c */
typedef void fd_handler(int fd);
void fd_watch(int fd, fd_handler *handler);
void fd_drop(int fd);
void socket_enlarge(int fd);
struct sockaddr_un socket_address(const char *path);
int64_t now_ms(void);

/* mads.c */
void mads_serve(int fd);
void mads_take(int fd);
void mads_report(struct packet *report);
bool mads_expire(void);

/* port.c */
extern struct device_page *page;
extern int page_fd;
extern int mad_station; /* -1 while the port is not active */
void port_open(const char *host);
void port_refresh(void);
bool port_is_changing(void);

/* datagrams.c */
void datagrams_open(const char *host);
void datagrams_serve(int fd);
void datagrams_take(int fd);
void event_raise(enum ibv_event_type type);

/* control.c */
#define CONTROL_SOCKET "control.sock"
void control_serve(int fd);
void control_tell(const char *directory, const char *order);
bool fault_strikes(unsigned percent);

#endif
