/* Joins the broker's layers. Events only set flags, and each turn ends by acting on those. */
#ifndef BROKER_TURN_H
#define BROKER_TURN_H

/* Hears the workers, reconciles if need be, moves on whoever waited, and serves clients. */
void turn_finish(void);

/* Sleeps until something happens, handles it, and finishes the turn. */
void broker_turn(void);

#endif
