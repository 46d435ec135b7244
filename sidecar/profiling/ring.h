/* ring.h: the reading end of one process's ring of records. */
#pragma once

#include "sidecar/profiling/process.h"

/* False when the ring holds no more. */
bool ring_next(struct process *process, struct record *record, struct process_stack *stack);
/* Throws away what it holds, and what it has lost. */
void ring_skip_all(struct process *process);
/* The amount that has found the ring full since the last call. */
uint64_t ring_take_lost(struct process *process, enum record_type type);
/* Gives the app back the memory of an idle ring. */
void ring_trim(struct process *process);
