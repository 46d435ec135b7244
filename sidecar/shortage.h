/* shortage.h: how the supervisor's want of memory reaches `status`, though the worker that met it may be gone. */
#pragma once

#include "sidecar/health.h"

enum shortage { SHORTAGE_HELD_PROCESSES, SHORTAGE_ENDED_WORKER, SHORTAGE_COUNT };

/* The supervisor's. Share before the first fork. */
void shortage_share(void);
void shortage_note(enum shortage shortage);
/* The worker's. `held` is as for health_report. */
void shortage_report(struct health *health, enum cause *held);
