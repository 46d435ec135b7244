/* walk.h: makes one stack of a thread's native and JavaScript frames. It only reads memory, so it is signal-safe and
 * never stops the isolate. */
#pragma once

#include "agent/core/stack.h"

#pragma GCC visibility push(hidden)

/* A runtime's `compose`. */
bool v8_compose(struct stack *stack, const struct sample *sample);

#pragma GCC visibility pop
