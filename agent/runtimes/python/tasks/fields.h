/* fields.h: reaches the fields of objects.h, in place or through a reader. */
#pragma once

#include "agent/runtimes/python/interpreter.h"
#include "agent/runtimes/python/reader.h"
#include "agent/runtimes/python/tasks/objects.h"

static inline size_t field_offset(unsigned word) {
    return python.layout.at.bytes_size + word * sizeof(void *); /* a size comes straight after the header */
}

/* Only for an object that the interpreter has handed to the calling thread. */
static inline void **field_in(void *object, unsigned word) {
    return (void **)((char *)object + field_offset(word));
}

static inline void *type_in(void *object) {
    return *(void **)((char *)object + python.layout.at.object_type);
}

static inline uintptr_t read_field(struct reader *reader, uintptr_t object, unsigned word) {
    return reader_word(reader, object, field_offset(word));
}

static inline uintptr_t read_type(struct reader *reader, uintptr_t object) {
    return object % sizeof(void *) ? 0 : reader_word(reader, object, python.layout.at.object_type);
}
