/* frames.h: finds and reads a thread's Python frames. Signal-safe. */
#pragma once

#include "agent/core/thread.h"
#include "agent/runtimes/python/reader.h"

#pragma GCC visibility push(hidden)

enum { POINTER_TAGS = 3 }; /* from 3.14, in the low bits of what a frame refers to */

/* Where a thread is. A cframe, which only 3.11 and 3.12 have, lies on the C stack of one call to the evaluator. */
struct python_position {
    uintptr_t frame, cframe;
};

/* These give no frame for a thread that is not in Python code. */
struct python_position python_own_position(struct reader *reader);
/* Searches every interpreter, and keeps what it learns in the threads' runtime_data. */
struct python_position python_position_of(struct reader *reader, struct thread *thread);

struct python_frame {
    uintptr_t address, previous, code;
    uintptr_t instruction; /* before 3.11, an index */
    uint32_t copy;         /* which thread's copy of the bytecode it runs; 0 for the first */
    bool is_entry;         /* from 3.12: it runs no code, and lies on the C stack of one call to the evaluator */
    bool may_be_root;      /* else a chain that ends here was caught before its link was written */
};

bool python_read_frame(struct reader *reader, uintptr_t address, struct python_frame *frame);

#pragma GCC visibility pop
