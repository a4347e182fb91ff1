#include <criterion/criterion.h>

#include <util/ledger.h>

Test(ledger, each_user_leaves_a_quarter_for_the_next)
{
	static struct ledger ledger;
	const size_t expected[] = {750, 187, 47, 12, 3, 0};

	for (size_t user = 0; user < ARRAY_SIZE(expected); user++) {
		size_t held = 0;

		while (ledger_charge(&ledger, user, 1000))
			held++;
		cr_assert_eq(held, expected[user], "user %zu has %zu", user, held);
	}
	cr_assert_null(ledger_find(&ledger, 5));
}

Test(ledger, users_take_turns_however_many_tickets_they_have)
{
	static const char users[] = "aaaabbc";
	struct ticket tickets[sizeof(users) - 1] = {0}, *ticket;
	struct ledger ledger = {0};
	char order[sizeof(users)] = "", *end = order;

	for (size_t i = 0; users[i]; i++)
		ticket_queue(&tickets[i], ledger_charge(&ledger, users[i], SIZE_MAX));
	while ((ticket = ledger_next_ticket(&ledger))) {
		*end++ = (char)('0' + (ticket - tickets));
		account_refund(ticket_remove(ticket));
	}
	cr_assert_str_eq(order, "0461523");
	cr_assert_eq(ledger.total + ledger.accounts.count, 0);
}
