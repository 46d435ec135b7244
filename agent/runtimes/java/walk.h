/* walk.h: walks Java frames wherever the thread is, with no safepoint and no call into the VM. Signal-safe.
 * A frame that does not check out ends the stack with [truncated]. */
#pragma once

#include "agent/core/thread.h"
#include "agent/runtimes/java/names.h"

#pragma GCC visibility push(hidden)

/* Adds stack->native and the Java frames above it. False if the thread is in no Java method: the
 * native frames are then the caller's to add. */
bool java_walk_sample(struct java_reader *reader, struct stack *stack, const struct sample *sample);

/* The Java frames alone of the calling thread, which has called out of Java; at least `limit` of them if it has as
 * many. NULL if it cannot be sampled now. Give it back with stack_done. */
struct stack *java_stack_of_caller(struct segment *segment, unsigned limit);

/* A cheap fingerprint of those frames. */
uint64_t java_fingerprint_of_caller(void);

#pragma GCC visibility pop
