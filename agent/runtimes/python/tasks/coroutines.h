/* coroutines.h: follows a suspended coroutine down to the last one that it awaits. */
#pragma once

#include "agent/runtimes/python/frames.h"

#pragma GCC visibility push(hidden)

enum { MAX_CHAIN = 256 };

/* From the outermost frame in. */
struct chain {
    unsigned length;
    bool is_cut; /* it goes on, past the limit */
    struct python_frame frames[MAX_CHAIN];
};

void coroutines_find_types(void);
bool is_native_coroutine(struct reader *reader, uintptr_t object);
/* Whether it has begun or will, and has not ended. */
bool coroutine_is_unfinished(struct reader *reader, uintptr_t coroutine);
/* False if it is running or has ended. One that is not written in Python has no frames. */
bool coroutine_read_chain(struct reader *reader, uintptr_t coroutine, struct chain *chain);

#pragma GCC visibility pop
