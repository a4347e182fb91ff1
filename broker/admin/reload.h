/* A reload, whether by `ibacmctl reload` or by SIGHUP. */
#ifndef BROKER_ADMIN_RELOAD_H
#define BROKER_ADMIN_RELOAD_H

/* Starts one. What there is to say goes to the log. */
void config_reload(void);

#endif
