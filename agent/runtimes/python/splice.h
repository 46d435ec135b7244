/* splice.h: makes one stack of a thread's native frames and its Python frames. Signal-safe. */
#pragma once

#include "agent/core/stack.h"

/* False, with nothing written, if the thread is not in Python code. */
__attribute__((visibility("hidden"))) bool python_compose(struct stack *stack, const struct sample *sample);
