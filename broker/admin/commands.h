/* What each of ibacmctl's verbs does. Each ends in session_finish(), at once or later. */
#ifndef BROKER_ADMIN_COMMANDS_H
#define BROKER_ADMIN_COMMANDS_H

#include "broker/admin/session.h"

session_fn admin_list_or_flush;				    /* cache.c */
session_fn admin_health;				    /* health.c */
session_fn admin_clients, admin_events, admin_await_events; /* history.c */
session_fn admin_look_up;				    /* lookup.c */
session_fn admin_reload;				    /* reload.c */
session_fn admin_config;				    /* settings.c */
session_fn admin_control_provider;			    /* control.c */

/* The endpoint that the command names. If that is NULL, the command has been failed. */
struct binding *admin_find_endpoint(struct session *session);

#endif
