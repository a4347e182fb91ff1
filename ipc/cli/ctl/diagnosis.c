#include "ipc/cli/ctl/diagnosis.h"

#include <infiniband/umad_sa.h>

#include "ipc/cli/ctl/system_names.h"

enum {
	DEFAULT_PARTITION_FULL_MEMBER = 0xffff,
	SA_STATUS_SHIFT = 8 /* within a MAD's status */
};

/* A provider that was built for rdma-core gives no cause, so its status has to do. */
static enum acm_cause cause_of(const struct admin_answer *answer, bool is_by_address)
{
	if (!answer->status || answer->trace.cause)
		return answer->status ? answer->trace.cause : ACM_CAUSE_NONE;
	if (answer->status == ACM_STATUS_ENOMEM)
		return ACM_CAUSE_LIMIT;
	if (answer->status != ACM_STATUS_ENODATA && answer->status != ACM_STATUS_ETIMEDOUT)
		return ACM_CAUSE_NONE;
	if (is_by_address)
		return ACM_CAUSE_NO_HOLDER;
	return answer->status == ACM_STATUS_ENODATA ? ACM_CAUSE_NO_PATH : ACM_CAUSE_SA_SILENT;
}

static struct admin_answer ask_sa(const struct explanation *explanation,
				  struct ibv_path_record question)
{
	question.reversible_numpath = IBV_PATH_RECORD_REVERSIBLE | 1;
	return explanation_ask(&(struct admin_command){.verb = ADMIN_ASK_SA,
						       .endpoint = explanation->endpoint->about.id,
						       .path = question});
}

/* Concludes, and returns true, if `answer` failed because of the SA itself. */
static bool blame_sa(struct explanation *explanation, const struct admin_answer *answer,
		     enum acm_cause cause)
{
	const uint64_t time_us = answer->trace.path_us ? answer->trace.path_us : answer->time_us;
	const unsigned lid = explanation->port->sm_lid, status = answer->trace.mad_status;

	switch (cause) {
	case ACM_CAUSE_SA_ABSENT:
		explanation_step(explanation, "sa", false, time_us,
				 "the host at LID %u says that no SA runs there", lid);
		explanation_conclude(explanation, VERDICT_SM_DOWN, "the subnet manager is down");
		explanation_advise(explanation, "run `sminfo`, and start the subnet manager or its "
						"standby; cached paths work meanwhile");
		return true;
	case ACM_CAUSE_SA_SILENT:
		explanation_step(explanation, "sa", false, time_us, "no answer from LID %u", lid);
		explanation_conclude(explanation, VERDICT_SA_SILENT,
				     "the SA does not answer: the subnet manager is dead, hung, "
				     "overloaded or cut off");
		explanation_advise(explanation,
				   "run `sminfo` here and on another node; if only this "
				   "one fails, check its link with `ibqueryerrors`");
		return true;
	case ACM_CAUSE_SA_REFUSED:
		explanation_step(explanation, "sa", false, time_us,
				 "LID %u answers with status 0x%04x (%s)", lid, status,
				 mad_status_name(answer->trace.mad_status));
		break;
	case ACM_CAUSE_SA_BAD_REPLY:
		explanation_step(explanation, "sa", false, time_us,
				 "LID %u sends a record that does not fit the query", lid);
		break;
	default:
		return false;
	}
	explanation_conclude(explanation, VERDICT_SA_ERROR, "the SA answers, but not with a path");
	explanation_advise(explanation, "read the subnet manager's log");
	return true;
}

static bool blame_class(struct explanation *explanation, struct ibv_path_record question)
{
	const struct ibv_path_record *asked = &explanation->request.path;
	struct admin_answer plain;

	if (!asked->service_id && !asked->qosclass_sl)
		return false;
	question.pkey = htobe16(explanation->endpoint->about.pkey);
	plain = ask_sa(explanation, question);
	if (plain.status)
		return false;
	explanation_step(explanation, "class", false, plain.time_us,
			 "the SA has a path without the QoS class and service id");
	explanation_conclude(explanation, VERDICT_NO_SUCH_CLASS,
			     "the QoS policy allows no path for this class or service");
	explanation_advise(explanation, "check the P_Keys, MTU and rate of its QoS level in the "
					"subnet manager's QoS policy");
	return true;
}

/*
 * The SA hides ports with which the asker shares no partition. Every port is in the default
 * partition, so only a full member of that can tell a hidden port from one that is down.
 */
static void blame_port(struct explanation *explanation, struct ibv_path_record question)
{
	const struct admin_answer any = ask_sa(explanation, question);
	const unsigned sa_status = any.trace.mad_status >> SA_STATUS_SHIFT;
	const unsigned pkey = explanation->endpoint->about.pkey;
	bool sees_all = false;

	ARRAY_FOREACH(each, explanation->daemon.endpoints, explanation->daemon.endpoint_count)
		sees_all |= endpoint_is_on_port(&each->about, explanation->port) &&
			    each->about.pkey == DEFAULT_PARTITION_FULL_MEMBER;
	if (any.status && sa_status != UMAD_SA_STATUS_INVALID_GID &&
	    blame_sa(explanation, &any, cause_of(&any, false)))
		return;
	if (!any.status && !same_partition(be16toh(any.path.pkey), (uint16_t)pkey)) {
		explanation_step(explanation, "partition", false, any.time_us,
				 "the SA has a path to LID %u with P_Key 0x%04x instead",
				 be16toh(any.path.dlid), be16toh(any.path.pkey));
		explanation_conclude(explanation, VERDICT_NO_SHARED_PARTITION,
				     "%s is up, but does not share partition 0x%04x with this port",
				     explanation->word, pkey);
		explanation_advise(
			explanation,
			"check the subnet manager's partitions.conf: both ports must be members, "
			"and one of them a full member");
	} else if (any.status && (sa_status == UMAD_SA_STATUS_INVALID_GID || sees_all)) {
		explanation_step(explanation, "peer", false, any.time_us,
				 "the SA knows no such port, in any partition");
		explanation_conclude(explanation, VERDICT_PEER_DOWN,
				     "%s is down, unplugged or not in this subnet",
				     explanation->word);
		explanation_advise(explanation,
				   "run `ibstat` on that host, and `iblinkinfo --down`");
	} else if (any.status) {
		explanation_conclude(explanation, VERDICT_NO_PATH,
				     "either the port is down, or it shares no partition with this "
				     "one; the SA does not tell a limited member which");
		explanation_advise(explanation,
				   "run `ibstat` on that host, and if its port is active, "
				   "check the subnet manager's partitions.conf");
	} else {
		explanation_conclude(explanation, VERDICT_NO_PATH,
				     "the SA had no path, and a moment later had one");
		explanation_advise(explanation, "try again");
	}
}

static void diagnose_no_path(struct explanation *explanation, const struct admin_answer *answer,
			     struct ibv_path_record question)
{
	const uint16_t status = answer->trace.mad_status;

	explanation_step(explanation, "sa", true, 0, "LID %u answers", explanation->port->sm_lid);
	explanation_step(explanation, "path", false,
			 answer->trace.path_us ? answer->trace.path_us : answer->time_us,
			 "the SA has none with P_Key 0x%04x%s%s", explanation->endpoint->about.pkey,
			 status ? ": " : "", status ? mad_status_name(status) : "");
	if (!blame_class(explanation, question))
		blame_port(explanation, question);
}

static void conclude_not_answering(struct explanation *explanation, const char *evidence)
{
	if (key_is_ip(&explanation->destination)) {
		explanation_conclude(explanation, VERDICT_NO_IPOIB_ADDRESS,
				     "%s is up, but does not have %s on an IPoIB interface in this "
				     "partition",
				     evidence, explanation->word);
		explanation_advise(explanation, "run `ip address show type ipoib` on that host");
	} else {
		explanation_conclude(explanation, VERDICT_NO_PEER_DAEMON,
				     "%s is up, but no ibacm there answers for the name %s",
				     evidence, explanation->word);
		explanation_advise(
			explanation,
			"use its IP address, or run `ibacmctl endpoints` on that host; both "
			"ends need the same partition, min_mtu and min_rate");
	}
}

/* The port that last had the address says more than the silence does. */
static void diagnose_last_port(struct explanation *explanation)
{
	const struct ibv_path_record question = {.dgid = explanation->last_gid};
	struct ibv_path_record in_partition = question;
	char gid[KEY_TEXT_SIZE];
	struct admin_answer answer;

	in_partition.pkey = htobe16(explanation->endpoint->about.pkey);
	answer = ask_sa(explanation, in_partition);
	explanation_step(explanation, "last_port", !answer.status, answer.time_us,
			 "it was last seen on %s, to which the SA has %s path",
			 gid_format(&question.dgid, gid), answer.status ? "no" : "a");
	if (answer.status)
		blame_port(explanation, question);
	else
		conclude_not_answering(explanation, gid);
}

/* Resolves another address of the same host, and concludes if that works. */
static bool try_alias(struct explanation *explanation, const struct acm_key *alias,
		      struct admin_answer *answer)
{
	struct admin_command command = {.verb = ADMIN_RESOLVE, .destination = *alias};
	char text[KEY_TEXT_SIZE];

	if (!key_is_ip(alias))
		command.source = explanation->answer.source;
	*answer = explanation_ask(&command);
	explanation_step(explanation, "alias", !answer->status, answer->time_us,
			 "the system's resolver gives %s, %s", key_format(alias, text),
			 !answer->status	 ? "which resolves"
			 : answer->from_provider ? "for which nobody answers either"
						 : "which is not reached through IPoIB");
	if (!answer->status)
		conclude_not_answering(explanation, text);
	return !answer->status;
}

static void diagnose_name(struct explanation *explanation)
{
	const struct system_names ips = system_addresses_of(explanation->word);
	struct admin_answer answer = {0};

	for (size_t i = 0; i < ips.count && !answer.from_provider; i++)
		if (try_alias(explanation, &ips.keys[i], &answer))
			return;
	if (!ips.count) {
		explanation_step(explanation, "alias", false, 0,
				 "the system's resolver does not know the name either");
		explanation_conclude(explanation, VERDICT_UNKNOWN_NAME, "nobody knows the name %s",
				     explanation->word);
		explanation_advise(explanation,
				   "check the spelling; a name that is only in a peer's "
				   "ibacm_addr.cfg resolves only while ibacm runs there");
	} else if (answer.from_provider) {
		explanation_conclude(explanation, VERDICT_PEER_DOWN,
				     "%s is a known host, but answers neither by name nor by IP "
				     "address, so it seems to be down",
				     explanation->word);
		explanation_advise(explanation, "run `ibstat` on that host");
	} else {
		explanation_conclude(explanation, VERDICT_NO_IPOIB_ADDRESS,
				     "%s has no IPoIB address, and no ibacm answers for the name",
				     explanation->word);
		explanation_advise(explanation,
				   "use the name or address of its IPoIB interface, or run "
				   "`ibacmctl health` on that host");
	}
}

static void diagnose_ip(struct explanation *explanation)
{
	const struct system_names names = system_names_of(&explanation->destination);
	struct admin_answer answer;

	for (size_t i = 0; i < names.count; i++)
		if (try_alias(explanation, &names.keys[i], &answer))
			return;
	explanation_conclude(explanation, names.count ? VERDICT_PEER_DOWN : VERDICT_NO_ANSWER, "%s",
			     names.count
				     ? "the host is known, but answers neither by IP address nor "
				       "by name, so it seems to be down"
				     : "the host is down, or no host has this address on IPoIB "
				       "in this partition");
	explanation_advise(explanation,
			   "run `ibstat` and `ip address show type ipoib` on that host");
}

static void diagnose_no_holder(struct explanation *explanation, bool is_joined)
{
	const struct admin_answer *answer = &explanation->answer;
	const bool is_ip = key_is_ip(&explanation->destination);
	struct admin_answer to_sm;

	explanation_step(explanation, "address", false, answer->time_us, "%s%s",
			 is_joined ? "no peer's ibacm answers for it" : "peers cannot be asked",
			 is_ip ? ", and there is no answer to ARP or neighbour discovery" : "");
	/* ARP and the multicast join both need the SA. */
	to_sm = ask_sa(explanation,
		       (struct ibv_path_record){.dlid = htobe16(explanation->port->sm_lid)});
	if (blame_sa(explanation, &to_sm, cause_of(&to_sm, false)))
		return;
	explanation_step(explanation, "sa", true, to_sm.time_us, "LID %u answers",
			 explanation->port->sm_lid);
	if (!is_joined && !is_ip) {
		const char *problem = explanation->endpoint->about.status.problem;

		explanation_conclude(explanation, VERDICT_NOT_JOINED,
				     "this endpoint is not in the peers' multicast group%s%s",
				     *problem ? ": " : "", problem);
		explanation_advise(explanation,
				   "check min_mtu, min_rate and withhold_qkey, and that the daemon "
				   "has CAP_NET_RAW; IP addresses resolve without the group");
	} else if (!is_zero(&explanation->last_gid, sizeof(explanation->last_gid))) {
		diagnose_last_port(explanation);
	} else if (is_ip) {
		diagnose_ip(explanation);
	} else {
		diagnose_name(explanation);
	}
}

void diagnose(struct explanation *explanation)
{
	const struct admin_answer *answer = &explanation->answer;
	const bool is_by_address = explanation->request.destination.type != 0;
	const enum acm_cause cause = cause_of(answer, is_by_address);
	struct ibv_path_record question = {.dgid = explanation->request.path.dgid,
					   .dlid = explanation->request.path.dlid};

	if (is_by_address)
		question.dgid = answer->trace.gid;
	if (cause == ACM_CAUSE_NO_HOLDER || cause == ACM_CAUSE_NOT_JOINED) {
		diagnose_no_holder(explanation, cause == ACM_CAUSE_NO_HOLDER);
	} else if (cause == ACM_CAUSE_NO_PATH) {
		diagnose_no_path(explanation, answer, question);
	} else if (!blame_sa(explanation, answer, cause)) {
		explanation_step(explanation, "path", false, answer->time_us, "%s",
				 status_text(answer->status));
		explanation_conclude(explanation, VERDICT_FAILED, "provider %s %s",
				     explanation->endpoint->about.provider,
				     cause == ACM_CAUSE_LIMIT
					     ? "has too many look-ups under way"
					     : "failed the request, and gave no cause");
		explanation_advise(
			explanation, "%s",
			cause == ACM_CAUSE_LIMIT
				? "see who is asking with `ibacmctl clients`"
				: "run `ibacmctl log-level 2`, try again, and read the log");
	}
}
