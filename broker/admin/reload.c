/* Reloading the configuration. */
#include "broker/admin/commands.h"
#include "broker/admin/report.h"
#include "broker/config.h"

void admin_reload(struct session *session)
{
	const int error = config_reload(report_note, &session->channel);

	session_finish(session, error,
		       error ? "the files have errors, so nothing has changed" : "");
}
