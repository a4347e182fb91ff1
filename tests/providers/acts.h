/*
 * Things that a provider must not be able to do, each in its most harmless form. The tests try them
 * inside the sandbox, and outside it to show that they would otherwise work.
 */
#ifndef TESTS_PROVIDERS_ACTS_H
#define TESTS_PROVIDERS_ACTS_H

/*
 * `order` is an act's name, then a space and a path or pid that the test has set up. Returns 0 if
 * it worked, an errno if not, and -1 for an unknown act.
 */
int act_try(const char *order);

#endif
