/* Joins the broker's layers. Events only set flags, and each turn ends by acting on those. */
#ifndef BROKER_TURN_H
#define BROKER_TURN_H

/* Lets each layer report to the one above it, which it may not call by name. */
int layers_connect(void);

/* Reconciles if anything has changed, moves on whoever waited for that, and serves clients. */
void turn_finish(void);

/* Sleeps until something happens, handles it, and finishes the turn. */
void broker_turn(void);

#endif
