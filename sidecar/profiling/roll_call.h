/* roll_call.h: keeps the last whole list of goroutines, or other tasks, that a process has sent in a `threads` window.
 */
#pragma once

#include "sidecar/profiling/tally.h"

/* Start from {0}. */
struct roll_call {
    struct roll_entry *entries; /* those of the last whole list, and then those of the next */
    size_t whole_count, count, capacity;
    uint64_t whole_unlisted, unlisted; /* tasks for which there was no room */
};

void roll_call_record(struct roll_call *roll_call, struct tally *tally, struct process *process,
                      const struct record *record, const struct process_stack *stack);
void roll_call_finish(const struct roll_call *roll_call, struct tally *tally);
/* Leaves it as {0}. */
void roll_call_release(struct roll_call *roll_call);
