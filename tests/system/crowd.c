/*
 * usage: crowd SOCKET COUNT
 * Holds COUNT connections. For each line of input it asks for the counters on all of them, and
 * prints how many answered.
 */
#include <arpa/inet.h>
#include <err.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <infiniband/acm.h>
#include <util/base.h>

static bool answers(int server)
{
	const struct acm_hdr request = {.version = ACM_VERSION,
					.opcode = ACM_OP_PERF_QUERY,
					.length = htons(ACM_MSG_HDR_LENGTH)};
	struct acm_msg reply;

	return send(server, &request, sizeof(request), MSG_NOSIGNAL) == sizeof(request) &&
	       recv(server, &reply, sizeof(reply), 0) > ACM_MSG_HDR_LENGTH && !reply.hdr.status;
}

int main(int argc, char **argv)
{
	struct sockaddr_un address = {.sun_family = AF_UNIX};
	const long count = argc == 3 ? strtol(argv[2], NULL, 10) : 0;
	int *servers = count > 0 ? calloc(count, sizeof(*servers)) : NULL;
	char line[64];

	if (!servers)
		errx(2, "usage: crowd SOCKET COUNT");
	COPY_TEXT(address.sun_path, argv[1]);
	for (long i = 0; i < count; i++) {
		servers[i] = socket(AF_UNIX, SOCK_STREAM, 0);
		if (connect(servers[i], (struct sockaddr *)&address, sizeof(address)))
			err(2, "%s", argv[1]);
	}
	setlinebuf(stdout);
	while (fgets(line, sizeof(line), stdin)) {
		long answered = 0;

		for (long i = 0; i < count; i++)
			answered += answers(servers[i]);
		printf("%ld\n", answered);
	}
	free(servers);
	return 0;
}
