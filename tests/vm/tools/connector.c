/*
 * A librdmacm program that makes reliable connections, and tells who accepted them. It needs
 * `# guest: mlx5=0`.
 *
 *   connector listen     accepts connections by IP address, and by GID in the first network
 * namespace connector            reads one request from each line of its input, and answers it with
 * one line
 *
 * A request is an IP address or a GID, and then any of:
 *
 *   from=ADDRESS   the source
 *   pkey=N         the addresses are GIDs (AF_IB), in this partition
 *   tos=N          the type of service, which the kernel passes on as the QoS class
 *   timeout=MS     for each step
 *   connect=0      stops at the path
 *   alarm=US       a periodic signal, without SA_RESTART
 *   fork=1         a child makes the same request at the same time
 *   bypass=PID     hides that daemon from the kernel meanwhile
 *
 * An answer is "GIDS; PATH; ACCEPTOR", and ends early with "no address", "no path" or "no
 * connection". If a child's answer differs, it follows after " / ".
 */
#include <endian.h>
#include <err.h>
#include <errno.h>
#include <netdb.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <time.h>

#include <arpa/inet.h>
#include <infiniband/ib.h>
#include <infiniband/sa.h>
#include <linux/netlink.h>
#include <rdma/rdma_cma.h>
#include <rdma/rdma_netlink.h>

#include <util/base.h>

#ifndef SYS_pidfd_getfd /* before glibc 2.32 */
#define SYS_pidfd_getfd __NR_pidfd_getfd
#endif

enum {
	IP_PORT = 7174, /* the scenarios' QoS policies name the service ids of these two */
	GID_PORT = 7175,
	MAX_DAEMON_FD = 256,
	GREETING_SIZE = 64,
	ANSWER_SIZE = 512,
};

struct request {
	const char *source, *destination;
	long pkey, tos, timeout, connect, alarm, fork, bypass;
};

static long now_ms(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

static struct sockaddr *gid_address(struct sockaddr_storage *address, const char *gid,
				    uint16_t pkey, uint16_t port)
{
	struct sockaddr_ib *ib = (struct sockaddr_ib *)address;

	*ib = (struct sockaddr_ib){
		.sib_family = AF_IB,
		.sib_pkey = htobe16(pkey),
		.sib_sid = htobe64(RDMA_IB_IP_PS_TCP | port),
		.sib_sid_mask = htobe64(RDMA_IB_IP_PS_MASK | (port ? RDMA_IB_IP_PORT_MASK : 0)),
	};
	if (inet_pton(AF_INET6, gid, &ib->sib_addr) != 1)
		errx(2, "%s is not a GID", gid);
	return (struct sockaddr *)address;
}

static struct sockaddr *ip_address(struct sockaddr_storage *address, const char *ip, uint16_t port)
{
	const struct addrinfo hints = {.ai_flags = AI_NUMERICHOST};
	struct addrinfo *found;

	if (getaddrinfo(ip, NULL, &hints, &found))
		errx(2, "%s is not an address", ip);
	memcpy(address, found->ai_addr, found->ai_addrlen);
	((struct sockaddr_in *)address)->sin_port = htobe16(port); /* IPv6 has it there too */
	freeaddrinfo(found);
	return (struct sockaddr *)address;
}

static struct rdma_event_channel *open_channel(void)
{
	struct rdma_event_channel *channel = rdma_create_event_channel();

	if (!channel)
		err(2, "rdma_create_event_channel");
	return channel;
}

static int create_qp(struct rdma_cm_id *id)
{
	struct ibv_qp_init_attr attributes = {
		.qp_type = IBV_QPT_RC,
		.cap = {.max_send_wr = 1, .max_recv_wr = 1, .max_send_sge = 1, .max_recv_sge = 1},
		.sq_sig_all = 1,
	};

	return rdma_create_qp(id, NULL, &attributes);
}

static void destroy(struct rdma_cm_id *id)
{
	if (id->qp)
		rdma_destroy_qp(id);
	rdma_destroy_id(id);
}

/* ---- The listener ---- */

static void listen_on(struct rdma_event_channel *channel, struct sockaddr *address)
{
	struct rdma_cm_id *id;

	if (rdma_create_id(channel, &id, NULL, RDMA_PS_TCP) || rdma_bind_addr(id, address) ||
	    rdma_listen(id, 16))
		err(2, "rdma_listen");
}

static bool accept_and_greet(struct rdma_cm_id *id)
{
	char name[16] = "", greeting[GREETING_SIZE] = "";
	struct rdma_conn_param reply = {.private_data = greeting,
					.private_data_len = GREETING_SIZE};
	struct ibv_port_attr port;

	if (ibv_query_port(id->verbs, id->port_num, &port) || create_qp(id))
		return false;
	gethostname(name, sizeof(name) - 1);
	snprintf(greeting, sizeof(greeting), "%s partition=0x%04x lid=%u", name,
		 be16toh(id->route.addr.addr.ibaddr.pkey) & 0x7fff, port.lid);
	return !rdma_accept(id, &reply);
}

static void serve(void)
{
	struct rdma_event_channel *channel = open_channel();
	struct sockaddr_storage address;
	struct rdma_cm_event *event;

	listen_on(channel, ip_address(&address, "::", IP_PORT));
	listen_on(channel, gid_address(&address, "::", 0xffff, GID_PORT));
	while (!rdma_get_cm_event(channel, &event)) {
		const enum rdma_cm_event_type type = event->event;
		struct rdma_cm_id *id = event->id;

		rdma_ack_cm_event(event);
		if (type == RDMA_CM_EVENT_CONNECT_REQUEST && accept_and_greet(id))
			continue;
		if (type != RDMA_CM_EVENT_ESTABLISHED && type != RDMA_CM_EVENT_ADDR_CHANGE)
			destroy(id);
	}
	err(2, "rdma_get_cm_event");
}

/* ---- Connecting ---- */

/* `greeting` may be NULL. */
static bool arrives(struct rdma_cm_id *id, enum rdma_cm_event_type wanted, long timeout_ms,
		    char *greeting)
{
	struct pollfd events = {id->channel->fd, POLLIN, 0};
	const long end = now_ms() + timeout_ms;
	struct rdma_cm_event *event;
	bool is_wanted;

	while (poll(&events, 1, 100) <= 0)
		if (now_ms() > end)
			return false;
	if (rdma_get_cm_event(id->channel, &event))
		err(2, "rdma_get_cm_event");
	is_wanted = event->event == wanted;
	if (is_wanted && greeting)
		memcpy(greeting, event->param.conn.private_data, GREETING_SIZE - 1);
	rdma_ack_cm_event(event);
	return is_wanted;
}

static bool finds_address(struct rdma_cm_id *id, const struct request *request)
{
	struct sockaddr_storage near, far;
	struct sockaddr *source = NULL, *destination;

	if (request->pkey) {
		destination = gid_address(&far, request->destination, request->pkey, GID_PORT);
		if (request->source)
			source = gid_address(&near, request->source, request->pkey, 0);
	} else {
		destination = ip_address(&far, request->destination, IP_PORT);
		if (request->source)
			source = ip_address(&near, request->source, 0);
	}
	return !rdma_resolve_addr(id, source, destination, (int)request->timeout) &&
	       arrives(id, RDMA_CM_EVENT_ADDR_RESOLVED, request->timeout, NULL);
}

static bool finds_path(struct rdma_cm_id *id, const struct request *request)
{
	return !rdma_resolve_route(id, (int)request->timeout) &&
	       arrives(id, RDMA_CM_EVENT_ROUTE_RESOLVED, request->timeout, NULL);
}

/* An empty RDMA write needs no memory, and still has to reach the other queue pair. */
static bool carries_data(struct rdma_cm_id *id)
{
	struct ibv_send_wr write = {.opcode = IBV_WR_RDMA_WRITE}, *refused;
	struct ibv_wc completion;
	int count;

	if (ibv_post_send(id->qp, &write, &refused))
		return false;
	do
		count = ibv_poll_cq(id->send_cq, 1, &completion);
	while (count == 0);
	return count == 1 && completion.status == IBV_WC_SUCCESS;
}

static bool connects(struct rdma_cm_id *id, const struct request *request, char *greeting)
{
	return !create_qp(id) && !rdma_connect(id, &(struct rdma_conn_param){0}) &&
	       arrives(id, RDMA_CM_EVENT_ESTABLISHED, request->timeout, greeting) &&
	       carries_data(id);
}

static void take_steps(struct rdma_cm_id *id, const struct request *request, FILE *answer)
{
	char sgid[INET6_ADDRSTRLEN], dgid[INET6_ADDRSTRLEN], greeting[GREETING_SIZE] = "";
	const struct rdma_ib_addr *ends = &id->route.addr.addr.ibaddr;
	const struct ibv_sa_path_rec *path;

	if (!finds_address(id, request)) {
		fprintf(answer, "no address");
		return;
	}
	fprintf(answer, "%s to %s; ", inet_ntop(AF_INET6, &ends->sgid, sgid, sizeof(sgid)),
		inet_ntop(AF_INET6, &ends->dgid, dgid, sizeof(dgid)));
	if (!finds_path(id, request)) {
		fprintf(answer, "no path");
		return;
	}
	path = id->route.path_rec;
	fprintf(answer, "slid=%u dlid=%u pkey=0x%04x sl=%u mtu=%u rate=%u class=%u",
		be16toh(path->slid), be16toh(path->dlid), be16toh(path->pkey), path->sl, path->mtu,
		path->rate, path->traffic_class);
	if (request->connect)
		fprintf(answer, "; %s",
			connects(id, request, greeting) ? greeting : "no connection");
}

static void attempt(const struct request *request, char text[ANSWER_SIZE])
{
	const struct timeval period = {request->alarm / 1000000, request->alarm % 1000000};
	struct rdma_event_channel *channel = open_channel();
	FILE *answer = fmemopen(text, ANSWER_SIZE, "w");
	uint8_t tos = request->tos;
	struct rdma_cm_id *id;

	if (!answer || rdma_create_id(channel, &id, NULL, RDMA_PS_TCP) ||
	    rdma_set_option(id, RDMA_OPTION_ID, RDMA_OPTION_ID_TOS, &tos, sizeof(tos)))
		err(2, "rdma_create_id");
	setitimer(ITIMER_REAL, &(struct itimerval){period, period}, NULL);
	take_steps(id, request, answer);
	setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL);
	fclose(answer);
	destroy(id);
	rdma_destroy_event_channel(channel);
}

/* ---- Hiding the daemon. Unlike a restart, this leaves its cache as it is ---- */

static bool gets_path_queries(int fd)
{
	struct sockaddr_nl name = {0};
	socklen_t name_size = sizeof(name), size = sizeof(int);
	int protocol;

	return !getsockname(fd, (struct sockaddr *)&name, &name_size) &&
	       name.nl_family == AF_NETLINK && name.nl_groups == 1U << (RDMA_NL_GROUP_LS - 1) &&
	       !getsockopt(fd, SOL_SOCKET, SO_PROTOCOL, &protocol, &size) &&
	       protocol == NETLINK_RDMA;
}

/* A copy of its socket, or -1 while it does not listen. */
static int borrow_socket(pid_t daemon)
{
	AUTO_CLOSE int process = (int)syscall(SYS_pidfd_open, daemon, 0);

	for (int number = 0; number < MAX_DAEMON_FD; number++) {
		AUTO_CLOSE int copy = (int)syscall(SYS_pidfd_getfd, process, number, 0);

		if (gets_path_queries(copy))
			return take_fd(&copy);
	}
	return -1;
}

/* The kernel asks a daemon only while some socket is in the group. */
static void change_membership(int fd, int change)
{
	const int group = RDMA_NL_GROUP_LS;

	if (fd >= 0 && setsockopt(fd, SOL_NETLINK, change, &group, sizeof(group)))
		err(2, "the daemon's netlink socket");
}

/* ---- Requests ---- */

static long *option_named(struct request *request, const char *name)
{
	const struct {
		const char *name;
		long *value;
	} known[] = {
		{"pkey", &request->pkey},	{"tos", &request->tos},
		{"timeout", &request->timeout}, {"connect", &request->connect},
		{"alarm", &request->alarm},	{"fork", &request->fork},
		{"bypass", &request->bypass},
	};

	for (size_t i = 0; i < ARRAY_SIZE(known); i++)
		if (!strcmp(name, known[i].name))
			return known[i].value;
	errx(2, "unknown option %s", name);
}

static struct request parse_request(char *line)
{
	struct request request = {
		.destination = strtok(line, " \n"), .timeout = 20000, .connect = 1};
	char *word;

	if (!request.destination)
		errx(2, "an empty request");
	while ((word = strtok(NULL, " \n"))) {
		const char *name = strsep(&word, "=");

		if (!word)
			errx(2, "%s has no value", name);
		if (!strcmp(name, "from"))
			request.source = word;
		else
			*option_named(&request, name) = strtol(word, NULL, 0);
	}
	return request;
}

/* `childs_answer` is in shared memory. */
static void run(const struct request *request, char *childs_answer)
{
	AUTO_CLOSE int daemon = request->bypass ? borrow_socket((pid_t)request->bypass) : -1;
	char answer[ANSWER_SIZE];

	change_membership(daemon, NETLINK_DROP_MEMBERSHIP);
	*childs_answer = '\0';
	if (request->fork && fork() == 0) {
		attempt(request, childs_answer);
		_exit(0);
	}
	attempt(request, answer);
	wait(NULL);
	change_membership(daemon, NETLINK_ADD_MEMBERSHIP);
	if (request->fork && strcmp(answer, childs_answer))
		printf("%s / %s\n", answer, childs_answer);
	else
		printf("%s\n", answer);
	fflush(stdout);
}

static void only_interrupt(int signal_number UNUSED)
{
}

int main(int argc, char **argv)
{
	char *shared =
		mmap(NULL, ANSWER_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	char line[256];

	if (shared == MAP_FAILED)
		err(2, "mmap");
	if (argc > 2 || (argc == 2 && strcmp(argv[1], "listen")))
		errx(2, "usage: connector [listen]");
	/* This keeps the adapters open, which librdmacm would otherwise do for each connection. */
	rdma_get_devices(NULL);
	if (argc == 2)
		serve();
	sigaction(SIGALRM, &(struct sigaction){.sa_handler = only_interrupt}, NULL);
	while (fgets(line, sizeof(line), stdin)) {
		const struct request request = parse_request(line);

		run(&request, shared);
	}
	return 0;
}
