/* frozen.h: a virtual thread that goes on gets only its top frames back. The rest lie in chunks in the Java heap.
 *
 *     the carrier's stack       the Java heap
 *     | thawed frames     |
 *     | return barrier    |
 *     | entry ------------+---> Continuation --tail--> chunk --parent--> chunk, which ends in Continuation.enter
 *     | carrier's frames  |
 */
#pragma once

#include "agent/core/thread.h"
#include "agent/runtimes/java/jvmti.h"
#include "agent/runtimes/java/names.h"

#pragma GCC visibility push(hidden)

typedef void *java_class_finder(jni_env *env, const char *name);

/* Call once, on a Java thread. */
void java_frozen_learn(jni_env *env, java_class_finder *find_class);
/* Adds the frozen frames of the virtual thread that `thread` carries, whose thawed ones return to `barrier` at `sp`.
 * False if some are missing, or cannot be known to be its callers. Signal-safe. */
bool java_add_frozen(struct java_reader *reader, struct stack *stack, struct thread *thread, uintptr_t barrier,
                     uintptr_t sp);

#pragma GCC visibility pop
