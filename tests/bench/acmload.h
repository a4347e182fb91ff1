/* What the parts of acmload share. */
#ifndef TESTS_BENCH_ACMLOAD_H
#define TESTS_BENCH_ACMLOAD_H

#include <err.h>
#include <errno.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <time.h>

#include <infiniband/acm.h>
#include <util/base.h>

enum {
	EXIT_BAD_REPLIES = 1,
	EXIT_SETUP = 2,
	MAX_PIDS = 16,
	BATCH = 256,
	PATH_REPLY_FLAGS = IBV_PATH_FLAG_GMP | IBV_PATH_FLAG_PRIMARY | IBV_PATH_FLAG_BIDIRECTIONAL
};

/* Every request and reply here has one entry or two. */
struct message {
	struct acm_hdr header;
	struct acm_ep_addr_data entries[2];
};

#define MESSAGE_SIZE(entries) (ACM_MSG_HDR_LENGTH + (entries)*ACM_MSG_EP_LENGTH)

struct settings {
	struct sockaddr_un address;
	long count, clients, idle, distinct, first_host, source_host, wait_s, port;
	bool has_ephemeral_ports, by_ip, by_gid, asks_sa, wants_table;
	double seconds;
	pid_t pids[MAX_PIDS];
	size_t pid_count;
};
extern struct settings settings;

/* The fabric bed's host N has LID N, and these. */
static inline union ibv_gid host_gid(uint16_t host)
{
	return (union ibv_gid){
		.global = {htobe64(0xfe80ULL << 48), htobe64(0x0002c90300000001ULL + 2ULL * host)}};
}

static inline struct acm_ep_addr_data host_ip_entry(uint32_t flags, uint16_t host)
{
	return (struct acm_ep_addr_data){.flags = flags,
					 .type = ACM_EP_INFO_ADDRESS_IP,
					 .info.addr = {10, 0, host >> 8, host}};
}

static inline uint64_t clock_ns(clockid_t clock)
{
	struct timespec time = {0};

	clock_gettime(clock, &time);
	return time.tv_sec * 1000000000ULL + time.tv_nsec;
}

enum outcome {
	GOOD,
	BAD_STATUS,
	BAD_REPLY,
	LOST,
	PARTIAL
};

struct client {
	int fd;
	uint16_t host;
	uint64_t tid, sent_at;
	size_t received;
	long asked;
	struct message reply;
};

/* The record that asks for a host, and whether one that came back is right. */
struct ibv_path_record path_wanted(uint16_t host);
bool path_leads_to(const struct ibv_path_record *path, uint16_t host);

/* Leaves fd at -1 on failure. */
void client_connect(struct client *client);
/* A failure shows as LOST when the reply is read. */
void client_send(struct client *client, uint16_t host);
/* Reads once, and checks the reply if it is complete. */
enum outcome client_read(struct client *client);
enum outcome client_resolve(struct client *client, uint16_t host);

/* With -S, client_send and client_read call these. Only one thread may read. */
void sa_send(struct client *client);
enum outcome sa_read(struct client *client);

/* Brackets the part that is measured. The end prints the result and returns the exit status. */
void measure_begin(long requests);
bool measure_has_time(uint64_t now);
/* Returns whether the connection can be used again. Safe from any thread. */
bool measure_record(enum outcome outcome, uint64_t since);
int measure_end(const char *mode, long requests);

_Noreturn void floor_serve(void);

#endif
