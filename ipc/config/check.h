/* `ibacm --check`. */
#ifndef IPC_CONFIG_CHECK_H
#define IPC_CONFIG_CHECK_H

/*
 * Checks both files and the preload files that they turn on, prints what is wrong and returns the
 * exit status. A NULL path means the default file, which need not exist.
 */
int config_check(const char *options_path, const char *address_path);

#endif
