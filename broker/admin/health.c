/* The report by which ibacmctl judges the daemon's health. */
#include "broker/admin/commands.h"
#include "broker/admin/report.h"

void admin_health(struct session *session)
{
	report_status(&session->channel);
	report_endpoints(&session->channel, false);
	session_finish(session, 0, "");
}
