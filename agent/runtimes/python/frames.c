#include "agent/runtimes/python/frames.h"

#include <sys/param.h>

#include "agent/runtimes/python/interpreter.h"

enum { FIRST_ENTRY_OWNER = 3, MAX_SEARCH_STEPS = 2 * MAX_THREADS };

static const struct python_offsets *const at = &python.layout.at;

/* ---- Threads ---- */

static struct python_position position_in(struct reader *reader, uintptr_t state) {
    uintptr_t first = reader_word(reader, state, at->thread_frame);
    if (!at->cframe_previous)
        return (struct python_position){first, 0};
    return (struct python_position){reader_word(reader, first, at->cframe_frame), first};
}

struct python_position python_own_position(struct reader *reader) {
    return position_in(reader, (uintptr_t)python.own_state());
}

static void remember_state(uintptr_t pointer, uintptr_t state) {
    for (unsigned index = 0; index < threads_ever(); index++)
        if (thread_at(index)->pointer == pointer)
            thread_at(index)->runtime_data[0] = (void *)state;
}

struct python_position python_position_of(struct reader *reader, struct thread *thread) {
    uintptr_t state = (uintptr_t)thread->runtime_data[0];
    if (reader_word(reader, state, at->thread_id) == thread->pointer) {
        struct python_position position = position_in(reader, state);
        if (position.frame)
            return position;
    }
    unsigned steps = 0;
    for (uintptr_t interpreter = reader_word(reader, python.runtime, at->runtime_interpreters);
         interpreter && steps++ < MAX_SEARCH_STEPS;
         interpreter = reader_word(reader, interpreter, at->interpreter_next)) {
        for (state = reader_word(reader, interpreter, at->interpreter_threads); state && steps++ < MAX_SEARCH_STEPS;
             state = reader_word(reader, state, at->thread_next)) {
            /* A thread can have idle states too: in other interpreters, and for threads that it is starting. */
            struct python_position position = position_in(reader, state);
            if (!position.frame)
                continue;
            uintptr_t pointer = reader_word(reader, state, at->thread_id);
            remember_state(pointer, state);
            if (pointer == thread->pointer)
                return position;
        }
    }
    return (struct python_position){0};
}

/* ---- Frames ---- */

bool python_read_frame(struct reader *reader, uintptr_t address, struct python_frame *frame) {
    size_t size = MAX(MAX(at->frame_previous, at->frame_code), MAX(at->frame_instruction, at->frame_copy));
    const char *view = reader_view(reader, address, MAX(size + sizeof(uintptr_t), at->frame_owner + 1U));
    if (!view || address % sizeof(uintptr_t))
        return false;
    unsigned minor = python.layout.minor;
    *frame = (struct python_frame){
        .address = address,
        .previous = word_in(view, at->frame_previous),
        .code = word_in(view, at->frame_code) & ~(uintptr_t)POINTER_TAGS,
        .instruction =
            minor < 11 ? (uintptr_t)int_in(view, at->frame_instruction) : word_in(view, at->frame_instruction),
        .copy = at->code_copies ? (uint32_t)int_in(view, at->frame_copy) : 0,
        .is_entry = minor >= 12 && view[at->frame_owner] >= FIRST_ENTRY_OWNER,
    };
    frame->may_be_root = minor == 11 ? view[at->frame_owner - 1] : frame->is_entry; /* 3.11 has a flag there */
    return true;
}
