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

/* The VM's record of the class Continuation; 0 until it has been learnt. */
uintptr_t java_continuation_class(void);
/* Whether java_add_unmounted works with this VM. */
bool java_frozen_is_readable(void);

enum java_unmounted { NOT_UNMOUNTED, UNMOUNTED_BEFORE_START, UNMOUNTED_IN_PART, UNMOUNTED_WHOLE };
/* Fills an empty stack with the frames of a virtual thread that waits on no carrier, all of which are frozen. Only for
 * the helper thread. */
enum java_unmounted java_add_unmounted(struct java_reader *reader, struct stack *stack, uintptr_t continuation);

#pragma GCC visibility pop
