/* usage: unconfined ORDER. Tries an act with no sandbox, and exits with its errno. */
#include "acts.h"

int main(int argc, char **argv)
{
	return argc == 2 ? act_try(argv[1]) : -1;
}
