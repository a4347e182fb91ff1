/* Look-ups on the administrator's behalf. */
#include <util/key.h>

#include "broker/admin/commands.h"
#include "broker/resolve/source.h"
#include "broker/workers/binding.h"

static struct query query_of(const struct admin_command *command)
{
	const struct binding *binding = binding_find(command->endpoint);
	struct query query = {.question.path = command->path,
			      .question.components = command->components,
			      .wants_fresh = true,
			      .wants_table = command->wants_table};

	if (command->verb == ADMIN_ASK_SA) {
		query.question.form = QUESTION_ASK_SA;
	} else if (command->destination.type) {
		query.question.form = QUESTION_BY_ADDRESS;
		query.question.has_hint = !is_zero(&command->path, sizeof(command->path));
		query.question.destination =
			key_make(command->destination.type, command->destination.bytes);
		query.source = key_make(command->source.type, command->source.bytes);
	} else {
		query.question.form = QUESTION_BY_PATH;
	}
	if (binding && binding->endpoint) {
		query.port = binding->endpoint->port->number;
		COPY_TEXT(query.adapter, binding->endpoint->port->adapter->name);
	}
	return query;
}

static void describe_source(struct query query, const struct answer *answer,
			    struct admin_answer *record)
{
	struct source source;

	/* The request may have tried several ports and partitions until one had a path. */
	if (!answer->status && query.question.form != QUESTION_BY_ADDRESS) {
		query.question.path.pkey = answer->path.pkey;
		query.question.path.sgid = answer->path.sgid;
	}
	if (!source_find(&query, 0, &source))
		return;
	if (query.question.form == QUESTION_BY_ADDRESS)
		record->source = source.address->key;
	COPY_TEXT(record->device, source.endpoint->port->adapter->name);
	record->port = source.endpoint->port->number;
	record->pkey = source.endpoint->pkey;
}

static void answered(void *owner, const struct answer *answer)
{
	struct session *session = owner;
	const struct query query = query_of(&session->command);
	IPC_BODY(ADMIN_ANSWER, record);

	record.time_us = now_us() - session->started_us;
	record.status = answer->status;
	record.from_provider = answer->from_provider;
	record.trace = answer->trace;
	record.steps = answer->steps;
	if (!answer->status)
		record.path = answer->path;
	COPY_TEXT(record.refusal, refusal_text(answer->refusal));
	describe_source(query, answer, &record);
	session->request = NULL;
	channel_send(&session->channel, IPC(ADMIN_ANSWER, &record));
	session_finish(session, 0, "");
}

/* An address that is still unanswered by now has, as far as the administrator cares, no holder. */
static void wait_is_over(struct timer *timer)
{
	struct session *session = CONTAINER_OF(timer, struct session, deadline);
	struct answer answer = answer_refused(REFUSAL_DEADLINE);

	answer.from_provider = session->command.destination.type != 0;
	request_abandon(session->request);
	answered(session, &answer);
}

void admin_look_up(struct session *session)
{
	const struct query query = query_of(&session->command);
	struct answer answer;

	if ((session->command.endpoint || session->command.verb == ADMIN_ASK_SA) &&
	    !admin_find_endpoint(session))
		return;
	if (query_picks_source(&query) && !key_is_ip(&query.question.destination)) {
		session_finish(session, -EINVAL, "only an IP address can do without a source");
		return;
	}
	session->request = request_start(&query, &administrator_user, answered, session, &answer);
	if (!session->request)
		answered(session, &answer);
	else if (session->command.number)
		session_wait(session, NULL, wait_is_over, MIN(session->command.number, UINT32_MAX));
}
