/* The programs and providers that were built or installed along with this program. */
#ifndef BROKER_START_INSTALLATION_H
#define BROKER_START_INSTALLATION_H

const char *bundled_provider_directory(void);

/* Returns an O_PATH descriptor of a program such as ibacm-monitor, and logs a failure. */
int installation_open_program(const char *name);

#endif
