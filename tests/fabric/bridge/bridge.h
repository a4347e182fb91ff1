/*
 * The bridge is one host's adapter and kernel. It attaches to ibsim through libumad2sim and serves
 * the port through real file descriptors, which can be passed into a sandbox. In its directory:
 *
 *   umad.sock     a connection behaves like an open umad device
 *   uverbs.sock   a connection is the stand-in's device file
 *   control.sock  takes the orders of control.c
 *   class/        a tree to mount on /sys/class
 *   ../wire/      one datagram socket for each host: ibsim carries MADs only, so UD goes here
 */
#ifndef TESTS_FABRIC_BRIDGE_H
#define TESTS_FABRIC_BRIDGE_H

#include <infiniband/umad.h>
#include <sys/un.h>

#include "tests/fabric/wire.h"

enum {
	MAD_SIZE = 256,
	MAD_HEADER_SIZE = 24,
	SMP_DATA_AT = 64,
	SMP_DATA_SIZE = 64,
	CLASS_SMP = 0x01,
	CLASS_SA = 0x03,
	CLASS_SMP_DIRECTED = 0x81,
	METHOD_GET = 0x01,
	METHOD_RESPONSE = 0x80,
	FD_LIMIT = 256
};

struct packet {
	union {
		struct ib_user_mad header;
		char header_bytes[64];
	};
	union {
		struct {
			uint8_t base_version, class, class_version, method;
			__be16 status, class_specific;
			__be32 tid_high, tid_low;
			__be16 attribute;
		};
		uint8_t mad[MAD_SIZE];
	};
};

/* What goes wrong on purpose. A count is how many more MADs are affected. */
struct faults {
	unsigned sa_loss, peer_loss; /* percent */
	unsigned sa_delay_ms;
	unsigned status, status_count;
	unsigned patch_at, patch_size, patch_count;
	uint8_t patch[MAD_SIZE];
	unsigned seed;
};

struct counts {
	unsigned long sa_requests, path_queries, joins, subscriptions, most_in_flight;
	unsigned long reports, report_acks, attaches, peer_packets_sent;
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
typedef void reply_handler(const struct packet *reply); /* NULL after a timeout */
void mads_open(void);
void mads_serve(int fd);
void mads_ask_own_port(uint16_t attribute, reply_handler *handler);
void mads_report(struct packet *report);
bool mads_expire(void);

/* port.c */
extern struct device_page *page;
extern int page_fd;
void port_open(void);
void port_refresh(void);

/* datagrams.c */
void datagrams_open(const char *host);
void datagrams_serve(int fd);
void event_raise(enum ibv_event_type type);

/* control.c */
#define CONTROL_SOCKET "control.sock"
void control_serve(int fd);
void control_port_refreshed(void);
int control_tell(const char *order);
bool fault_strikes(unsigned percent);

#endif
