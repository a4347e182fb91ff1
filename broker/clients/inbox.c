#include "broker/clients/inbox.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "broker/base/broker.h"
#include "broker/clients/codecs.h"
#include "broker/resolve/quota.h"

#define INBOX_MAGIC UINT64_C(0x6962696e626f7831) /* "ibinbox1" */

/* Sparse: only the pages of inboxes that have been used take memory. */
struct inbox_file {
	uint64_t magic;
	uint64_t kept_limit; /* no inbox from here on has been kept */
	struct inbox inboxes[QUOTA_MAX_DESCRIPTORS];
	uint8_t replays[QUOTA_MAX_DESCRIPTORS]; /* a file that ends before these has none */
};

struct unanswered {
	uint8_t replays;
	struct inbox inbox;
};

static struct inbox_file *file;
static struct unanswered *unanswered; /* a predecessor's, sorted by socket */
static size_t unanswered_count;

static int compare_sockets(const void *a, const void *b)
{
	const uint64_t first = ((const struct unanswered *)a)->inbox.socket_inode;
	const uint64_t second = ((const struct unanswered *)b)->inbox.socket_inode;

	return (first > second) - (first < second);
}

void inboxes_inherit(int inherited)
{
	AUTO_CLOSE int fd = inherited;
	uint64_t head[2];

	if (pread(fd, head, sizeof(head), 0) != sizeof(head) || head[0] != INBOX_MAGIC ||
	    head[1] > QUOTA_MAX_DESCRIPTORS)
		return;
	unanswered = must(calloc(head[1] + 1, sizeof(*unanswered)));
	for (size_t i = 0; i < head[1]; i++) {
		struct inbox *inbox = &unanswered[unanswered_count].inbox;
		uint8_t replays;
		size_t length;

		if (pread(fd, inbox, sizeof(*inbox), (off_t)(sizeof(head) + i * sizeof(*inbox))) !=
			    sizeof(*inbox) ||
		    !inbox->socket_inode || inbox->used > sizeof(inbox->bytes))
			continue;
		/* Killed as recv() returned: the bytes are there, and their count is not. */
		if (!inbox->used && !inbox->to_skip && inbox->message.hdr.version &&
		    client_frame(&inbox->message.hdr, &length) == FRAME_WHOLE)
			inbox->used = (uint32_t)length;
		if (pread(fd, &replays, 1, (off_t)(offsetof(struct inbox_file, replays) + i)) != 1)
			replays = 0;
		unanswered[unanswered_count].replays =
			(uint8_t)(MIN(replays, INBOX_MAX_REPLAYS) + 1);
		unanswered_count += inbox->used || inbox->to_skip;
	}
	qsort(unanswered, unanswered_count, sizeof(*unanswered), compare_sockets);
}

int inboxes_open(void)
{
	AUTO_CLOSE int fd = memfd_create("ibacm-inboxes", MFD_CLOEXEC);

	if (fd < 0 || ftruncate(fd, sizeof(*file)))
		return -errno;
	file = mmap(NULL, sizeof(*file), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	if (file == MAP_FAILED)
		return -errno;
	madvise(file, sizeof(*file), MADV_DONTFORK);
	file->magic = INBOX_MAGIC;
	return take_fd(&fd);
}

struct inbox *inbox_of(int fd)
{
	return fd < QUOTA_MAX_DESCRIPTORS ? &file->inboxes[fd] : NULL;
}

void inbox_keep(int fd)
{
	struct inbox *inbox = inbox_of(fd);
	const struct unanswered *left = NULL;
	struct stat socket;

	if (!inbox || fstat(fd, &socket))
		return;
	inbox->socket_inode = socket.st_ino;
	file->kept_limit = MAX(file->kept_limit, (uint64_t)fd + 1);
	if (unanswered_count)
		left = bsearch(&(struct unanswered){.inbox.socket_inode = socket.st_ino},
			       unanswered, unanswered_count, sizeof(*unanswered), compare_sockets);
	if (left) {
		*inbox = left->inbox;
		file->replays[fd] = left->replays;
	}
}

unsigned inbox_replays(int fd)
{
	return file->replays[fd];
}

void inbox_forget_replays(int fd)
{
	file->replays[fd] = 0;
}

void inboxes_forget_inherited(void)
{
	free(unanswered);
	unanswered = NULL;
	unanswered_count = 0;
}

void inbox_consume(struct inbox *inbox, size_t length)
{
	inbox->used -= (uint32_t)length;
	if (inbox->used)
		memmove(inbox->bytes, inbox->bytes + length, inbox->used);
	else
		inbox->message.hdr.version = 0;
}

void inbox_clear(struct inbox *inbox)
{
	inbox->socket_inode = 0;
	inbox->to_skip = 0;
	inbox_consume(inbox, inbox->used);
}
