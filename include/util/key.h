/* Addresses in normal form, and as text. */
#ifndef UTIL_KEY_H
#define UTIL_KEY_H

#include <arpa/inet.h>
#include <stdio.h>

#include <infiniband/acm_ext.h>
#include <util/base.h>

enum {
	KEY_TEXT_SIZE = ACM_MAX_ADDRESS + 1
};

/* How many of an entry's 64 bytes belong to the address; 0 for an unknown type. */
static inline size_t key_length(uint16_t type, const uint8_t *bytes)
{
	size_t length = 0;

	switch (type) {
	case ACM_EP_INFO_NAME:
		while (length < ACM_MAX_ADDRESS && bytes[length])
			length++;
		return length;
	case ACM_EP_INFO_ADDRESS_IP:
		return sizeof(struct in_addr);
	case ACM_EP_INFO_ADDRESS_IP6:
	case ACM_EP_INFO_GID:
		return sizeof(union ibv_gid);
	case ACM_EP_INFO_LID:
		return sizeof(__be16);
	default:
		return 0;
	}
}

static inline struct acm_key key_make(uint16_t type, const void *bytes)
{
	struct acm_key key = {.type = type};
	const size_t length = key_length(type, bytes);

	memcpy(key.bytes, bytes, length);
	for (size_t i = 0; type == ACM_EP_INFO_NAME && i < length; i++)
		if (key.bytes[i] >= 'A' && key.bytes[i] <= 'Z')
			key.bytes[i] |= 'a' - 'A';
	return key;
}

/* An IPv4 or IPv6 address if the text is one, else a name. */
static inline struct acm_key key_parse(const char *text)
{
	uint8_t bytes[ACM_MAX_ADDRESS] = {0};

	if (inet_pton(AF_INET, text, bytes) == 1)
		return key_make(ACM_EP_INFO_ADDRESS_IP, bytes);
	if (inet_pton(AF_INET6, text, bytes) == 1)
		return key_make(ACM_EP_INFO_ADDRESS_IP6, bytes);
	memcpy(bytes, text, MIN(strlen(text) + 1, sizeof(bytes)));
	return key_make(ACM_EP_INFO_NAME, bytes);
}

static inline bool key_equal(const struct acm_key *a, const struct acm_key *b)
{
	return !memcmp(a, b, sizeof(*a));
}

static inline bool key_is_ip(const struct acm_key *key)
{
	return key->type == ACM_EP_INFO_ADDRESS_IP || key->type == ACM_EP_INFO_ADDRESS_IP6;
}

/* A name comes out as it is, so escape the result before showing it. */
static inline const char *key_format(const struct acm_key *key, char text[KEY_TEXT_SIZE])
{
	if (key->type == ACM_EP_INFO_ADDRESS_IP)
		inet_ntop(AF_INET, key->bytes, text, KEY_TEXT_SIZE);
	else if (key->type == ACM_EP_INFO_ADDRESS_IP6 || key->type == ACM_EP_INFO_GID)
		inet_ntop(AF_INET6, key->bytes, text, KEY_TEXT_SIZE);
	else if (key->type == ACM_EP_INFO_LID)
		snprintf(text, KEY_TEXT_SIZE, "%d", key->bytes[0] << 8 | key->bytes[1]);
	else
		snprintf(text, KEY_TEXT_SIZE, "%.*s", ACM_MAX_ADDRESS, (const char *)key->bytes);
	return text;
}

#endif
