/* waiting.h: whether the one thread of a process is inside a call that it has announced, in the segment's header. The
 * wall sampler opens and closes such a wait. The CPU sampler marks the samples that fall in one, so that their time
 * is not counted twice. Signal-safe. */
#pragma once

#include "agent/core/agent.h"

#pragma GCC visibility push(hidden)

extern struct waiting {
    bool is_announced; /* this process announces its waits */
    uintptr_t sp;      /* of the code that announced the last one */
} waiting;

static inline bool wait_is_open(struct segment *segment) {
    return atomic_load_explicit(&segment->header.wait.serial, memory_order_relaxed) % 2;
}

/* Opens a closed wait, or closes an open one. There is one writer, so this needs no locked instruction. */
static inline void wait_toggle(struct segment *segment) {
    _Atomic uint32_t *serial = &segment->header.wait.serial;
    atomic_store_explicit(serial, atomic_load_explicit(serial, memory_order_relaxed) + 1, memory_order_release);
}

static inline void wait_close(struct segment *segment) {
    if (wait_is_open(segment))
        wait_toggle(segment);
}

static inline void wait_open(struct segment *segment, uintptr_t sp) {
    waiting.sp = sp;
    wait_toggle(segment);
}

/* For the signal handler: whether code at `sp` is inside an announced call. Closes one that a longjmp has left. */
bool wait_is_under_way(struct segment *segment, uintptr_t sp);

#pragma GCC visibility pop
