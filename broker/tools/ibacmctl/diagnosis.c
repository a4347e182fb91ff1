/* Finds out why a look-up failed, by asking the daemon further questions. */
#include <infiniband/umad_sa.h>

#include "broker/tools/ibacmctl/explanation.h"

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
	if (!answer->steps.asked_sa)
		return ACM_CAUSE_NONE;
	return answer->status == ACM_STATUS_ENODATA ? ACM_CAUSE_NO_PATH : ACM_CAUSE_SA_SILENT;
}

static struct admin_answer ask_sa(const struct explanation *explanation,
				  struct ibv_path_record question)
{
	question.reversible_numpath = IBV_PATH_RECORD_REVERSIBLE | 1;
	return explanation_ask(explanation,
			       (struct admin_command){.verb = ADMIN_ASK_SA,
						      .endpoint = explanation->endpoint->about.id,
						      .path = question});
}

/* Concludes, and returns true, if `answer` failed because of the SA itself. */
static bool blame_sa(struct explanation *explanation, const struct admin_answer *answer)
{
	const uint64_t time_us = answer->trace.path_us ? answer->trace.path_us : answer->time_us;
	const unsigned lid = explanation->port->sm_lid, status = answer->trace.mad_status;

	switch (cause_of(answer, false)) {
	case ACM_CAUSE_SA_ABSENT:
		explanation_step(explanation, "sa", false, time_us,
				 "the host at LID %u says that no SA runs there", lid);
		explanation_conclude(explanation, VERDICT_SM_DOWN,
				     "run `sminfo`, and start the subnet manager or its standby; "
				     "cached paths to live ports work meanwhile",
				     "the subnet manager is down");
		return true;
	case ACM_CAUSE_SA_SILENT:
		explanation_step(explanation, "sa", false, time_us, "no answer from LID %u", lid);
		explanation_conclude(
			explanation, VERDICT_SA_SILENT,
			"run `sminfo` here and on another node; if only this one fails, "
			"check its link with `ibqueryerrors`",
			"the SA does not answer: the subnet manager is dead, hung, "
			"overloaded or cut off");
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
	explanation_conclude(explanation, VERDICT_SA_ERROR, "read the subnet manager's log",
			     "the SA answers, but not with a path");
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
			     "check the P_Keys, MTU and rate of its level in the QoS policy",
			     "the QoS policy allows no path for this class or service");
	return true;
}

/*
 * The SA hides ports with which the asker shares no partition. Every port is in the default
 * partition, so only a full member of that can tell a hidden port from one that is down.
 */
static void blame_port(struct explanation *explanation, struct ibv_path_record question)
{
	const struct admin_answer any = ask_sa(explanation, question);
	const bool is_unknown =
		any.trace.mad_status >> SA_STATUS_SHIFT == UMAD_SA_STATUS_INVALID_GID;
	const uint16_t pkey = explanation->endpoint->about.pkey;
	bool sees_all = false;

	ARRAY_FOREACH(each, explanation->daemon->endpoints, explanation->daemon->endpoint_count)
		sees_all |= endpoint_is_on_port(&each->about, explanation->port) &&
			    each->about.pkey == DEFAULT_PARTITION_FULL_MEMBER;
	if (!is_unknown && blame_sa(explanation, &any))
		return;
	if (!any.status && !same_partition(be16toh(any.path.pkey), pkey)) {
		explanation_step(explanation, "partition", false, any.time_us,
				 "the SA has a path to LID %u with P_Key 0x%04x instead",
				 be16toh(any.path.dlid), be16toh(any.path.pkey));
		explanation_conclude(
			explanation, VERDICT_NO_SHARED_PARTITION,
			"check the subnet manager's partitions.conf: both ports must be "
			"members, and one of them a full member",
			"%s is up, but does not share partition 0x%04x with this port",
			explanation->word, pkey);
	} else if (!any.status) {
		explanation_conclude(explanation, VERDICT_NO_PATH, "try again",
				     "the SA had no path, and a moment later had one");
	} else if (is_unknown || (sees_all && cause_of(&any, false) == ACM_CAUSE_NO_PATH)) {
		explanation_step(explanation, "peer", false, any.time_us,
				 "the SA knows no such port, in any partition");
		explanation_conclude(explanation, VERDICT_PEER_DOWN,
				     "run `ibstat` on that host, and `iblinkinfo --down`",
				     "%s is down, unplugged or not in this subnet",
				     explanation->word);
	} else {
		explanation_conclude(
			explanation, VERDICT_NO_PATH,
			"run `ibstat` on that host, and if its port is active, check the "
			"subnet manager's partitions.conf",
			"either the port is down, or it shares no partition with this "
			"one; the SA does not say which");
	}
}

static void conclude_not_answering(struct explanation *explanation, const char *evidence)
{
	if (key_is_ip(&explanation->destination))
		explanation_conclude(explanation, VERDICT_NO_IPOIB_ADDRESS,
				     "run `ip address show type ipoib` on that host",
				     "%s is up, but does not have %s on an IPoIB interface in this "
				     "partition",
				     evidence, explanation->word);
	else
		explanation_conclude(
			explanation, VERDICT_NO_PEER_DAEMON,
			"use its IP address, or run `ibacmctl endpoints` on that host; "
			"both ends need the same partition, min_mtu and min_rate",
			"%s is up, but no ibacm there answers for the name %s", evidence,
			explanation->word);
}

/* The port that last had the address says more than the silence does. */
static void diagnose_last_port(struct explanation *explanation)
{
	const struct ibv_path_record question = {.dgid = explanation->last_gid};
	const struct admin_answer answer = ask_sa(
		explanation,
		(struct ibv_path_record){.dgid = question.dgid,
					 .pkey = htobe16(explanation->endpoint->about.pkey)});

	if (answer.status && !answer.steps.asked_sa)
		return;
	explanation_step(explanation, "last_port", !answer.status, answer.time_us,
			 "it was last seen on %s, to which the SA has %s path",
			 gid_text(&question.dgid).text, answer.status ? "no" : "a");
	if (answer.status)
		blame_port(explanation, question);
	else
		conclude_not_answering(explanation, gid_text(&question.dgid).text);
}

/* The name has an IP address that is not on IPoIB, but the address files may list that. */
static void diagnose_known_name(struct explanation *explanation)
{
	const struct text ip = key_text(&explanation->ip);
	const struct admin_answer answer = explanation_ask(
		explanation, (struct admin_command){.verb = ADMIN_RESOLVE,
						    .destination = explanation->ip,
						    .number = explanation->request.number});

	if (!answer.status)
		conclude_not_answering(explanation, ip.text);
	else if (answer.status == ACM_STATUS_ESRCADDR)
		explanation_conclude(explanation, VERDICT_NO_IPOIB_ADDRESS,
				     "use the name or address of its IPoIB interface",
				     "%s is not reached through IPoIB, and no ibacm answers for %s",
				     ip.text, explanation->word);
	else
		explanation_conclude(explanation, VERDICT_PEER_DOWN, "run `ibstat` on that host",
				     "%s is a known host, but answers neither by name nor as %s",
				     explanation->word, ip.text);
}

/* ARP and the multicast join both need the SA. */
static bool blame_sa_for_silence(struct explanation *explanation)
{
	const uint16_t lid = explanation->port->sm_lid;
	const struct admin_answer to_sm =
		ask_sa(explanation, (struct ibv_path_record){.dlid = htobe16(lid)});

	if (!to_sm.status && to_sm.steps.asked_sa)
		explanation_step(explanation, "sa", true, to_sm.time_us, "LID %u answers", lid);
	return blame_sa(explanation, &to_sm);
}

void diagnose_arp(struct explanation *explanation)
{
	explanation_conclude(explanation, VERDICT_NO_ANSWER,
			     "run `ibstat` and `ip address show type ipoib` on that host",
			     "the host is down, or no host has %s on IPoIB in this partition",
			     key_text(&explanation->ip).text);
	if (explanation->endpoint->about.id && !blame_sa_for_silence(explanation) &&
	    !is_zero(&explanation->last_gid, sizeof(explanation->last_gid)))
		diagnose_last_port(explanation);
}

static void diagnose_no_holder(struct explanation *explanation)
{
	const struct admin_endpoint *endpoint = &explanation->endpoint->about;

	explanation_step(explanation, "address", false, explanation->answer.time_us,
			 "provider %s gets no answer for it", endpoint->provider);
	if (key_is_ip(&explanation->destination)) {
		diagnose_arp(explanation);
		return;
	}
	explanation_conclude(explanation, VERDICT_UNKNOWN_NAME,
			     "check the spelling; a name that is only in a peer's ibacm_addr.cfg "
			     "resolves only while ibacm runs there",
			     "nobody knows the name %s", explanation->word);
	if (blame_sa_for_silence(explanation))
		return;
	if (explanation->answer.trace.cause == ACM_CAUSE_NOT_JOINED ||
	    endpoint->status.join == ACM_MEMBERSHIP_FAILED)
		explanation_conclude(
			explanation, VERDICT_NOT_JOINED,
			"check min_mtu, min_rate and withhold_qkey, and that the daemon "
			"has CAP_NET_RAW; IP addresses resolve without the group",
			"this endpoint is not in the peers' multicast group%s%s",
			*endpoint->status.problem ? ": " : "", endpoint->status.problem);
	else if (!is_zero(&explanation->last_gid, sizeof(explanation->last_gid)))
		diagnose_last_port(explanation);
	else if (explanation->ip.type)
		diagnose_known_name(explanation);
}

void diagnose_answer(struct explanation *explanation)
{
	const struct admin_answer *answer = &explanation->answer;
	const struct admin_endpoint *endpoint = &explanation->endpoint->about;
	const bool is_by_address = explanation->request.destination.type != 0;
	const enum acm_cause cause = cause_of(answer, is_by_address);
	const uint16_t status = answer->trace.mad_status;
	const struct ibv_path_record question = {
		.dgid = is_by_address ? answer->trace.gid : explanation->request.path.dgid,
		.dlid = explanation->request.path.dlid};

	if (cause == ACM_CAUSE_NO_HOLDER || cause == ACM_CAUSE_NOT_JOINED) {
		diagnose_no_holder(explanation);
	} else if (cause == ACM_CAUSE_NO_PATH) {
		explanation_step(explanation, "sa", true, 0, "LID %u answers",
				 explanation->port->sm_lid);
		explanation_step(explanation, "path", false, answer->time_us,
				 "the SA has none with P_Key 0x%04x%s%s", endpoint->pkey,
				 status ? ": " : "", status ? mad_status_name(status) : "");
		if (!blame_class(explanation, question))
			blame_port(explanation, question);
	} else if (!blame_sa(explanation, answer)) {
		explanation_step(explanation, "path", false, answer->time_us, "%s",
				 status_text(answer->status));
		if (cause == ACM_CAUSE_LIMIT)
			explanation_conclude(explanation, VERDICT_FAILED,
					     "see who is asking with `ibacmctl clients`",
					     "provider %s has too many look-ups under way",
					     endpoint->provider);
		else
			explanation_conclude(
				explanation, VERDICT_FAILED,
				"run `ibacmctl log-level 2`, try again, and read the log",
				"provider %s gave no path and no cause%s", endpoint->provider,
				answer->steps.asked_sa ? "" : ", and did not ask the SA");
	}
}
