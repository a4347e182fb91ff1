#include "broker/clients/kernel.h"

#include "broker/broker.h"
#include "broker/clients/librdmacm.h"
#include "broker/clients/request.h"
#include "broker/host/netlink.h"

static void kernel_asked(struct nlmsghdr *message);
static struct netlink_listener listener = {.received = kernel_asked};

static void send_reply(const struct kernel_ticket *ticket, const struct answer *answer)
{
	/* IPoIB names no service, and rdma_cm does. */
	if (!answer->status && answer->path.service_id)
		librdmacm_before_kernel_gets(&answer->path.dgid);
	privileged_reply_to_kernel(ticket, answer->status ? NULL : &answer->path);
}

static void kernel_answered(void *ticket, const struct answer *answer)
{
	send_reply(ticket, answer);
	free(ticket);
}

static void kernel_asked(struct nlmsghdr *message)
{
	struct answer answer = {0};
	struct kernel_ticket ticket, *kept;
	struct query query;

	if (RDMA_NL_GET_CLIENT(message->nlmsg_type) != RDMA_NL_LS)
		return;
	totals.kernel_requests++;
	answer.status = kernel_parse(message, &ticket, &query);
	kept = malloc(sizeof(*kept));
	if (kept)
		*kept = ticket;
	if (answer.status || !kept)
		answer = answer_refused(kept ? REFUSAL_MALFORMED : REFUSAL_LIMIT);
	if (answer.status)
		totals_record(NULL, &kernel_user, &answer, 0);
	else if (request_start(&query, &kernel_user, kernel_answered, kept, &answer))
		return;
	free(kept);
	send_reply(&ticket, &answer);
}

void kernel_listen(int fd)
{
	int error;

	if (fd < 0)
		fd = netlink_open(NETLINK_RDMA, 1U << (RDMA_NL_GROUP_LS - 1));
	error = netlink_listen(&listener, fd);
	if (error)
		log_from(NULL, error == -EPROTONOSUPPORT ? LOG_INFO : LOG_WARNING,
			 "the kernel will ask the SA for its own paths: RDMA netlink: %s",
			 strerror(-error));
}
