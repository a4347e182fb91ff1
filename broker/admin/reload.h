/* A reload, whether by `ibacmctl reload` or by SIGHUP. */
#ifndef BROKER_ADMIN_RELOAD_H
#define BROKER_ADMIN_RELOAD_H

/* What there is to say goes to the log, and to `say` unless that is NULL. */
int config_reload(void (*say)(void *context, const char *text), void *context);

#endif
