/*
 * What is particular to librdmacm's socket. Its requests lack the P_Key, class and service id.
 * After an error it asks the kernel, which has them, so it gets an error wherever they might
 * matter.
 */
#ifndef BROKER_RESOLVE_LIBRDMACM_H
#define BROKER_RESOLVE_LIBRDMACM_H

#include "broker/resolve/source.h"

enum asker librdmacm_asker(int fd);

/* Whether the asker has another way to a path if it is given an error. */
bool asker_has_fallback(const struct query *query, const struct source *source);

/* Why librdmacm had better ask the kernel. REFUSAL_NONE if there is no reason, or it is not asking.
 */
enum refusal librdmacm_refusal(const struct query *query, const struct source *source);

#endif
