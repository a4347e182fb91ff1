/*
 * An ordinary librdmacm program.
 *
 *   route-client [-v] [COMMAND]
 *
 * Without a command it reads one from each line of its input. It answers each with one line; -v
 * adds the P_Key, the SL and the time taken. The commands:
 *
 *   info IP        rdma_getaddrinfo(), whose route only librdmacm's socket can supply
 *   cm IP          rdma_resolve_addr() and rdma_resolve_route()
 *   scan IP        `info` for count= IPv4 addresses from IP on; prints how many had a route
 *   stream IP      sends a UDP datagram every millisecond, for ever
 *   patience MS    sets how long the kernel waits for the daemon before it asks the SA
 *
 * and what may follow an IP:
 *
 *   from=IP        the source address
 *   tos=N          the type of service, which the kernel passes on as the QoS class
 *   timeout=MS     for each of cm's two steps
 *   alarm=MS       a signal arrives after that time
 */
#include <endian.h>
#include <err.h>
#include <errno.h>
#include <netdb.h>
#include <signal.h>
#include <stdio.h>
#include <time.h>

#include <infiniband/sa.h>
#include <linux/netlink.h>
#include <rdma/rdma_cma.h>
#include <rdma/rdma_netlink.h>

#include <util/base.h>

enum {
	PORT = 7174, /* the scenarios' QoS policies name its service id */
	MAX_WORDS = 8,
};

struct question {
	struct sockaddr_storage source, destination;
	uint8_t tos;
	int timeout_ms, alarm_ms, count;
};

static bool verbose;

static long now_ms(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

static void print_path(__be16 slid, __be16 dlid, __be16 pkey, unsigned int sl)
{
	printf("slid=%u dlid=%u", be16toh(slid), be16toh(dlid));
	if (verbose)
		printf(" pkey=0x%04x sl=%u", be16toh(pkey), sl);
}

static int look_up(struct question *question, struct rdma_addrinfo **info)
{
	const socklen_t size = question->destination.ss_family == AF_INET
				       ? sizeof(struct sockaddr_in)
				       : sizeof(struct sockaddr_in6);
	struct rdma_addrinfo hints = {
		.ai_family = question->destination.ss_family,
		.ai_port_space = RDMA_PS_UDP,
		.ai_qp_type = IBV_QPT_UD,
		.ai_dst_addr = (struct sockaddr *)&question->destination,
		.ai_dst_len = size,
	};

	if (question->source.ss_family) {
		hints.ai_src_addr = (struct sockaddr *)&question->source;
		hints.ai_src_len = size;
	}
	return rdma_getaddrinfo(NULL, NULL, &hints, info);
}

static void print_info(struct question *question)
{
	const long start = now_ms();
	struct rdma_addrinfo *info;

	if (look_up(question, &info))
		err(2, "rdma_getaddrinfo");
	if (info->ai_route_len) {
		const struct ibv_path_record *path =
			&((const struct ibv_path_data *)info->ai_route)->path;

		print_path(path->slid, path->dlid, path->pkey, be16toh(path->qosclass_sl) & 0xf);
	} else {
		printf("no route");
	}
	if (verbose)
		printf(" ms=%ld", now_ms() - start);
	rdma_freeaddrinfo(info);
}

static void print_scan(struct question *question)
{
	struct in_addr *ip = &((struct sockaddr_in *)&question->destination)->sin_addr;
	struct rdma_addrinfo *info;
	int routes = 0;

	for (int i = 0; i < question->count; i++) {
		if (look_up(question, &info))
			err(2, "rdma_getaddrinfo");
		routes += info->ai_route_len != 0;
		rdma_freeaddrinfo(info);
		ip->s_addr = htobe32(be32toh(ip->s_addr) + 1);
	}
	printf("routes=%d", routes);
}

static void stream(struct question *question)
{
	const int fd = socket(question->destination.ss_family, SOCK_DGRAM | SOCK_NONBLOCK, 0);

	for (;; usleep(1000))
		sendto(fd, "", 1, 0, (struct sockaddr *)&question->destination,
		       sizeof(question->destination));
}

static void print_cm_route(struct question *question)
{
	struct sockaddr *source =
		question->source.ss_family ? (struct sockaddr *)&question->source : NULL;
	struct rdma_cm_id *id;
	long start, addressed;
	int no_address;

	if (rdma_create_id(NULL, &id, NULL, RDMA_PS_UDP) ||
	    rdma_set_option(id, RDMA_OPTION_ID, RDMA_OPTION_ID_TOS, &question->tos,
			    sizeof(question->tos)))
		err(2, "rdma_create_id");
	start = now_ms();
	no_address = rdma_resolve_addr(id, source, (struct sockaddr *)&question->destination,
				       question->timeout_ms);
	addressed = now_ms();
	if (no_address)
		printf("no address (%m)");
	else if (rdma_resolve_route(id, question->timeout_ms))
		printf("no route (%m)");
	else
		print_path(id->route.path_rec->slid, id->route.path_rec->dlid,
			   id->route.path_rec->pkey, id->route.path_rec->sl);
	if (verbose)
		printf(" address_ms=%ld ms=%ld", addressed - start, now_ms() - addressed);
	rdma_destroy_id(id);
}

static void set_patience(uint32_t milliseconds)
{
	AUTO_CLOSE int kernel = socket(AF_NETLINK, SOCK_RAW, NETLINK_RDMA);
	const struct {
		struct nlmsghdr header;
		struct nlattr attribute;
		uint32_t value;
	} message = {
		{.nlmsg_len = sizeof(message),
		 .nlmsg_flags = NLM_F_REQUEST,
		 .nlmsg_type = RDMA_NL_GET_TYPE(RDMA_NL_LS, RDMA_NL_LS_OP_SET_TIMEOUT)},
		{.nla_len = NLA_HDRLEN + sizeof(uint32_t), .nla_type = LS_NLA_TYPE_TIMEOUT},
		milliseconds,
	};

	if (send(kernel, &message, sizeof(message), 0) < 0)
		err(2, "RDMA netlink");
	printf("set");
}

static void parse_address(const char *text, uint16_t port, struct sockaddr_storage *address)
{
	const struct addrinfo hints = {.ai_flags = AI_NUMERICHOST};
	struct addrinfo *found;

	if (getaddrinfo(text, NULL, &hints, &found))
		errx(2, "%s is not an address", text);
	memcpy(address, found->ai_addr, found->ai_addrlen);
	((struct sockaddr_in *)address)->sin_port = htobe16(port); /* IPv6 has it there too */
	freeaddrinfo(found);
}

static struct question parse_question(char **words)
{
	struct question question = {.timeout_ms = 10000};

	parse_address(*words, PORT, &question.destination);
	while (*++words) {
		char *value = *words;
		const char *name = strsep(&value, "=");
		const int number = value ? (int)strtol(value, NULL, 10) : 0;

		if (value && !strcmp(name, "from"))
			parse_address(value, 0, &question.source);
		else if (!strcmp(name, "tos"))
			question.tos = number;
		else if (!strcmp(name, "timeout"))
			question.timeout_ms = number;
		else if (!strcmp(name, "alarm"))
			question.alarm_ms = number;
		else if (!strcmp(name, "count"))
			question.count = number;
		else
			errx(2, "unknown option %s", name);
	}
	return question;
}

static void ask(void (*print)(struct question *), char **words)
{
	struct question question = parse_question(words);

	ualarm(question.alarm_ms * 1000, question.alarm_ms * 1000);
	print(&question);
	ualarm(0, 0);
}

static void run(char **words)
{
	if (!words[0] || !words[1])
		errx(2, "a command has at least two words");
	if (!strcmp(words[0], "info"))
		ask(print_info, words + 1);
	else if (!strcmp(words[0], "cm"))
		ask(print_cm_route, words + 1);
	else if (!strcmp(words[0], "scan"))
		ask(print_scan, words + 1);
	else if (!strcmp(words[0], "stream"))
		ask(stream, words + 1);
	else if (!strcmp(words[0], "patience"))
		set_patience(strtoul(words[1], NULL, 10));
	else
		errx(2, "unknown command %s", words[0]);
	printf("\n");
	fflush(stdout);
}

static void only_interrupt(int signal_number UNUSED)
{
}

int main(int argc, char **argv)
{
	char line[256];

	sigaction(SIGALRM, &(struct sigaction){.sa_handler = only_interrupt}, NULL);
	verbose = argc > 1 && !strcmp(argv[1], "-v");
	/* librdmacm opens the adapters at its first call, which is no part of a look-up's time. */
	rdma_free_devices(rdma_get_devices(NULL));
	if (argv[1 + verbose]) {
		run(argv + 1 + verbose);
		return 0;
	}
	while (fgets(line, sizeof(line), stdin)) {
		char *words[MAX_WORDS + 1] = {0};

		for (int i = 0; i < MAX_WORDS; i++)
			words[i] = strtok(i ? NULL : line, " \n");
		run(words);
	}
	return 0;
}
