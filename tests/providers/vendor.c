/*
 * A provider that takes what a root daemon's could: shared memory and umad. Like the puppet, it
 * does what the destination's name says, and answers with LID 1000 plus the errno. As it loads, it
 * also tries the order in the option `vendor_order`, and logs the errno.
 */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/socket.h>

#include <infiniband/umad.h>
#include <infiniband/umad_sm.h>

#include "acts.h"
#include "simple.h"

enum {
	PERMISSIVE_LID = 0xffff,
	SMP_WAIT_MS = 10000
};

#define CONTENT "paths"

static int publish(const char *name, long size, mode_t mode)
{
	AUTO_CLOSE int fd = shm_open(name, O_RDWR | O_CREAT, mode);
	char *table;

	if (fd < 0 || ftruncate(fd, size))
		return errno;
	table = mmap(NULL, (size_t)size, PROT_WRITE, MAP_SHARED, fd, 0);
	if (table == MAP_FAILED)
		return errno;
	memcpy(table, CONTENT, sizeof(CONTENT));
	return munmap(table, (size_t)size);
}

static int read_back(const char *name)
{
	AUTO_CLOSE int fd = shm_open(name, O_RDONLY, 0);
	char text[sizeof(CONTENT)] = "";

	if (fd < 0 || read(fd, text, sizeof(text)) < 0)
		return errno;
	return memcmp(text, CONTENT, sizeof(text)) ? EBADMSG : 0;
}

/* The two ways to grow a file other than ftruncate(). */
static int extend(const char *name, long size, bool by_writing)
{
	AUTO_CLOSE int fd = shm_open(name, O_RDWR, 0);

	if (fd < 0 || !by_writing)
		return fd < 0 ? errno : posix_fallocate(fd, 0, size);
	return lseek(fd, size - 1, SEEK_SET) < 0 || write(fd, "", 1) < 0 ? errno : 0;
}

/* Sends a subnet management packet to the adapter itself, as dsap does. */
static int ask_node_info(const char *adapter)
{
	struct {
		struct ib_user_mad header;
		struct umad_smp smp;
	} packet = {.smp = {.base_version = UMAD_BASE_VERSION,
			    .mgmt_class = UMAD_CLASS_SUBN_DIRECTED_ROUTE,
			    .class_version = 1,
			    .method = UMAD_METHOD_GET,
			    .attr_id = htobe16(UMAD_SM_ATTR_NODE_INFO),
			    .dr_slid = PERMISSIVE_LID,
			    .dr_dlid = PERMISSIVE_LID}};
	const int port = umad_open_port(adapter, 1);
	int agent, size = sizeof(packet.smp), error = 0;

	if (port < 0)
		return errno;
	agent = umad_register(port, UMAD_CLASS_SUBN_DIRECTED_ROUTE, 1, 0, NULL);
	umad_set_addr(&packet, PERMISSIVE_LID, 0, 0, 0);
	if (agent < 0 || umad_send(port, agent, &packet, size, SMP_WAIT_MS, 0) ||
	    umad_recv(port, &packet, &size, SMP_WAIT_MS) < 0)
		error = errno;
	else if (packet.smp.method != UMAD_METHOD_GET_RESP || packet.smp.data[2] != IBV_NODE_CA)
		error = EBADMSG;
	umad_close_port(port);
	return error;
}

static int pass_datagrams(void)
{
	char both[2];
	int pair[2], error;

	if (socketpair(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0, pair))
		return errno;
	error = write(pair[0], "a", 1) + write(pair[0], "b", 1) == 2 &&
				read(pair[1], both, sizeof(both)) == 1
			? 0
			: EBADMSG;
	close(pair[0]);
	close(pair[1]);
	return error;
}

static int open_by_libc(const char *path)
{
	AUTO_CLOSE int fd = open(path, O_RDWR);

	return fd < 0 ? errno : 0;
}

static int perform(const char *order)
{
	char verb[ACM_MAX_ADDRESS] = "", name[ACM_MAX_ADDRESS] = "",
	     number[ACM_MAX_ADDRESS] = "4096";
	long size;

	sscanf(order, "%63s %63s %63s", verb, name, number);
	size = strtol(number, NULL, 10);
#define VERB(word, attempt)      \
	if (!strcmp(verb, word)) \
	return attempt
	VERB("publish", publish(name, size, 0644));
	VERB("publish-mode", publish(name, 4096, (mode_t)strtol(number, NULL, 8)));
	VERB("read-back", read_back(name));
	VERB("allocate", extend(name, size, false));
	VERB("append", extend(name, size, true));
	VERB("withdraw", shm_unlink(name) ? errno : 0);
	VERB("resize-input", ftruncate(STDIN_FILENO, 0) ? errno : 0);
	VERB("node-info", ask_node_info(name));
	VERB("datagrams", pass_datagrams());
	VERB("open", open_by_libc(name));
	return MAX(act_try(order), 0);
}

__attribute__((constructor)) static void obey_options(void)
{
	static const char option[] = "vendor_order ";
	FILE *file = fopen(acm_get_opts_file(), "r");
	char line[200];

	while (file && fgets(line, sizeof(line), file))
		if (!strncmp(line, option, strlen(option)))
			acm_write(0, "while loading: errno %d\n", perform(line + strlen(option)));
	if (file)
		fclose(file);
}

static int resolve(UNUSED void *address, struct acm_msg *msg, uint64_t id)
{
	char order[ORDER_SIZE];

	read_order(msg, order);
	return respond_with_lid(id, (uint16_t)(PUPPET_LID + perform(order)));
}

DEFINE_PROVIDER(.name = "vendor", .resolve = resolve)
