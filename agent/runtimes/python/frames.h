/* frames.h: finds a thread's Python frames, and says what each is running. Signal-safe. */
#pragma once

#include "agent/core/thread.h"
#include "agent/runtimes/python/names.h"

#pragma GCC visibility push(hidden)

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
    uint32_t copy;
    bool is_entry;    /* from 3.12: it runs no code, and lies on the C stack of one call to the evaluator */
    bool may_be_root; /* else a chain that ends here was caught before its link was written */
};

bool python_read_frame(struct reader *reader, uintptr_t address, struct python_frame *frame);

/* Working space for one sample. Start with file_string at 0. */
struct python_naming {
    uintptr_t file_string;
    uint64_t file_hash;
    struct python_text name, file, qualified;
};

/* The frame as the sidecar reads it; or 0 if it has no code, as for a moment while it is pushed or popped. */
uint64_t python_describe_frame(struct reader *reader, struct segment *segment, const struct python_frame *frame,
                               struct python_naming *naming);

#pragma GCC visibility pop
