/* Look-ups on the administrator's behalf. */
#include "broker/admin/commands.h"
#include "broker/workers/binding.h"

static void answered(void *owner, const struct answer *answer)
{
	struct session *session = owner;
	IPC_BODY(ADMIN_PATH, record);

	record.status = answer->status;
	if (!answer->status)
		record.path = answer->path;
	session->request = NULL;
	channel_send(&session->channel, IPC(ADMIN_PATH, &record));
	session_finish(session, 0, "");
}

void admin_ask_sa(struct session *session)
{
	const struct binding *binding = admin_find_endpoint(session);
	struct query query = {.question = {.form = QUESTION_ASK_SA, .path = session->command.path}};
	struct answer answer;

	if (!binding)
		return;
	query.question.path.pkey = htobe16(binding->endpoint->pkey);
	query.port = binding->endpoint->port->number;
	COPY_TEXT(query.adapter, binding->endpoint->port->adapter->name);
	session->request = request_start(&query, &administrator_user, answered, session, &answer);
	if (!session->request)
		answered(session, &answer);
}
