/* Leaving whoever started the daemon, who waits until it is ready and gets its exit status. */
#ifndef BROKER_START_DETACH_H
#define BROKER_START_DETACH_H

/* Returns in a new process and session. The first exits with 1 unless detach_finish() is called. */
void detach_begin(void);
/* Also lets go of the standard streams, but for one that the options name as the log. */
void detach_finish(void);

#endif
