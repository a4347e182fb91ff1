#include "ipc/cli/ctl/users.h"

#include <pwd.h>

const char *user_text(const struct admin_user *user)
{
	static char text[IPC_NAME_SIZE];
	const struct passwd *account;

	switch (user->kind) {
	case ADMIN_USER_LOCAL:
		account = getpwuid(user->number);
		if (account)
			return account->pw_name;
		snprintf(text, sizeof(text), "%u", user->number);
		return text;
	case ADMIN_USER_TCP:
		snprintf(text, sizeof(text), "tcp:%s", inet_ntoa((struct in_addr){user->number}));
		return text;
	case ADMIN_USER_KERNEL:
		return "kernel";
	default:
		return "";
	}
}

void json_add_user(json_object *object, const struct admin_user *user)
{
	json_add_number_or_null(object, "uid", user->number, user->kind == ADMIN_USER_LOCAL);
	json_add_text(object, "user", user_text(user));
}
