/* Takes what workers have said to the layers that it concerns. */
#ifndef BROKER_WORKER_MESSAGES_H
#define BROKER_WORKER_MESSAGES_H

void worker_messages_serve(void);

#endif
