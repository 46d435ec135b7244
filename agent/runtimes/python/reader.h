/* reader.h: looks at the interpreter's memory, where any pointer may be stale. Signal-safe.
 *
 * A thread that reads its own frames asks the kernel whether a page is there, and then reads it in place. What belongs
 * to another thread could be unmapped between those two steps, so it is copied through /proc/self/mem. */
#pragma once

#include <string.h>

#include "agent/unwind/memory.h"

#pragma GCC visibility push(hidden)

enum { READER_MAX_BYTES = 256 * 1024, READER_PROBERS = 4 };

/* It serves one sample. Start from {0}, which reads in place. */
struct reader {
    struct prober probers[READER_PROBERS];
    bool is_trusting; /* it makes no tests: the interpreter has just called this thread, whose frames are whole */
    bool copies;
    int fd;
};

/* Makes it copy, until reader_close. Only the helper thread may do so, as there is one set of buffers. */
bool reader_open(struct reader *reader);
void reader_close(struct reader *reader);
/* Drops the copies, so that what is read next is as it is now. */
void reader_forget(const struct reader *reader);

/* NULL if the bytes cannot be read. Good until the next call. */
const char *reader_view(struct reader *reader, uintptr_t address, size_t size);

static inline uintptr_t word_in(const char *view, size_t offset) {
    uintptr_t word;
    memcpy(&word, view + offset, sizeof word);
    return word;
}

static inline int32_t int_in(const char *view, size_t offset) {
    int32_t value;
    memcpy(&value, view + offset, sizeof value);
    return value;
}

/* A field of a struct; 0 if that cannot be read. */
static inline uintptr_t reader_word(struct reader *reader, uintptr_t address, size_t offset) {
    const char *view = address ? reader_view(reader, address + offset, sizeof(uintptr_t)) : NULL;
    return view ? word_in(view, 0) : 0;
}

#pragma GCC visibility pop
