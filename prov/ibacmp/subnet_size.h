/* How many ports a port's subnet has. Every budget follows from it. */
#ifndef IBACMP_SUBNET_SIZE_H
#define IBACMP_SUBNET_SIZE_H

#include "sa_task.h"

enum {
	SMALL_SUBNET_SIZE = 256
};

struct subnet_size {
	struct sa_task probe;
	uint16_t probed_lid;
	void (*has_grown)(struct port *port);
};

int subnet_size_init(struct port *port, void (*has_grown)(struct port *port));
void subnet_size_destroy(struct port *port);
/* For a new SM. A subnet that looks small may only have shown its low LIDs, so the SA is asked. */
void subnet_size_start(struct port *port, uint64_t delay_ms);
void subnet_size_stop(struct port *port);
void subnet_size_note_lid(struct port *port, uint16_t lid);
/* For a small subnet: 32, 64, 128 or 256. The estimate is below the truth, and this is above. */
uint32_t subnet_size_at_most(const struct port *port);

#endif
