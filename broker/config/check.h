/* `ibacm --check`. */
#ifndef BROKER_CONFIG_CHECK_H
#define BROKER_CONFIG_CHECK_H

/*
 * Checks every file that a reload would, prints what is wrong and returns the exit status. A NULL
 * path means the default file, which need not exist.
 */
int config_check(const char *options_path, const char *address_path);
/* Also refuses unknown options and providers. The directory is the one that came with the daemon.
 */
int config_check_strictly(const char *options_path, const char *address_path,
			  const char *provider_directory);

#endif
