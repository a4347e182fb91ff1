/* Answers other daemons, and learns from them as little as is safe: anyone can send a packet. */
#ifndef IBACMP_PEERS_H
#define IBACMP_PEERS_H

#include "peer_qp.h"

peer_receive_fn peers_receive;

#endif
