/*
 * Orders for the bridge, one line of text to a connection. Each is in force when it is answered.
 *
 *   counts                    answers with name=value pairs
 *   refresh                   reads the port again, and raises the events that are due
 *   event NUMBER              raises an ibv_event_type
 *   sa-loss PERCENT           loses SA requests
 *   sa-delay MS               holds each SA request back
 *   sa-drop-tables 1|0        loses each GetTable for paths that names no destination
 *   sa-status STATUS COUNT    answers the next COUNT SA requests itself, with this MAD status
 *   sa-patch AT HEX COUNT     overwrites bytes of the next COUNT SA replies
 *   report SLID HEX           delivers this MAD to the taker of Reports
 *   omni-path 1|0             has NodeInfo give the base version of Omni-Path
 *   peer-loss PERCENT         loses arriving UD packets, the answers to probes among them
 */
#include <err.h>
#include <stdio.h>

#include "bridge.h"

enum {
	ORDER_SIZE = 1024,
	WORD_LIMIT = 4
};

struct faults faults;
struct counts counts;

bool fault_strikes(unsigned percent)
{
	return percent && (unsigned)rand_r(&faults.seed) % 100 < percent;
}

static void order_answer(int fd, const char *text)
{
	wire_send(fd, text, strlen(text), -1, 0);
	fd_drop(fd);
}

static unsigned hex_decode(const char *text, uint8_t *bytes, size_t room)
{
	unsigned size = 0;

	for (; size < room && text[0] && text[1]; text += 2)
		bytes[size++] = (uint8_t)strtoul((char[]){text[0], text[1], '\0'}, NULL, 16);
	return size;
}

static unsigned number(const char *word)
{
	return (unsigned)strtoul(word, NULL, 0);
}

static void report_forge(uint16_t slid, const char *hex)
{
	struct packet report = {.header.addr = {.qpn = htobe32(1), .lid = htobe16(slid)}};

	hex_decode(hex, report.mad, MAD_SIZE);
	mads_report(&report);
}

static bool order_obey(char *const *words, int count)
{
	if (count == 1 && !strcmp(words[0], "refresh")) {
		port_refresh();
	} else if (count == 2 && !strcmp(words[0], "event")) {
		event_raise(number(words[1]));
	} else if (count == 2 && !strcmp(words[0], "sa-loss")) {
		faults.sa_loss = number(words[1]);
	} else if (count == 2 && !strcmp(words[0], "sa-delay")) {
		faults.sa_delay_ms = number(words[1]);
	} else if (count == 2 && !strcmp(words[0], "sa-drop-tables")) {
		faults.drops_tables = number(words[1]);
	} else if (count == 2 && !strcmp(words[0], "peer-loss")) {
		page->peer_loss = number(words[1]);
	} else if (count == 2 && !strcmp(words[0], "omni-path")) {
		faults.claims_omni_path = number(words[1]);
	} else if (count == 3 && !strcmp(words[0], "sa-status")) {
		faults.status = number(words[1]);
		faults.status_count = number(words[2]);
	} else if (count == 4 && !strcmp(words[0], "sa-patch") && number(words[1]) < MAD_SIZE) {
		faults.patch_at = number(words[1]);
		faults.patch_size = hex_decode(words[2], faults.patch, MAD_SIZE - faults.patch_at);
		faults.patch_count = number(words[3]);
	} else if (count == 3 && !strcmp(words[0], "report")) {
		report_forge((uint16_t)number(words[1]), words[2]);
	} else {
		return false;
	}
	return true;
}

void control_serve(int fd)
{
	char order[ORDER_SIZE] = "", *words[WORD_LIMIT + 1], *rest = order;
	int count = 0;

	if (wire_receive(fd, order, sizeof(order) - 1, NULL, 0) <= 0) {
		fd_drop(fd);
	} else if (!strcmp(order, "counts")) {
		snprintf(order, sizeof(order),
			 "sa_requests=%lu path_queries=%lu joins=%lu subscriptions=%lu "
			 "most_in_flight=%lu reports=%lu report_acks=%lu attaches=%lu "
			 "peer_packets_sent=%lu multicasts=%lu tables=%lu sa_resends=%lu "
			 "sa_packets=%lu probes=%u probes_answered=%u",
			 counts.sa_requests, counts.path_queries, counts.joins,
			 counts.subscriptions, counts.most_in_flight, counts.reports,
			 counts.report_acks, counts.attaches, counts.peer_packets_sent,
			 counts.multicasts, counts.tables, counts.sa_resends, counts.sa_packets,
			 page->probes_sent, page->probes_answered);
		order_answer(fd, order);
	} else {
		while (count <= WORD_LIMIT && rest)
			words[count++] = strsep(&rest, " ");
		order_answer(fd, order_obey(words, count) ? "ok" : "error");
	}
}

/* The other end, for the shell. Exits on failure. */
void control_tell(const char *directory, const char *order)
{
	const struct sockaddr_un address = socket_address(CONTROL_SOCKET);
	AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_SEQPACKET, 0);
	char answer[ORDER_SIZE] = "";

	alarm(30);
	if (fd < 0 || chdir(directory) ||
	    connect(fd, (const struct sockaddr *)&address, sizeof(address)) ||
	    wire_send(fd, order, strlen(order), -1, 0) ||
	    wire_receive(fd, answer, sizeof(answer) - 1, NULL, 0) <= 0)
		errx(1, "the bridge does not answer");
	if (!strcmp(answer, "error"))
		errx(2, "no such order: %s", order);
	if (strcmp(answer, "ok"))
		puts(answer);
}
