/* names.h: gives Python's functions their places among the segment's names. Signal-safe.
 *
 * Here a name is known by its text, never by an address: a freed code object's successor often has the very same
 * addresses, for its strings too. */
#pragma once

#include "agent/runtimes/python/reader.h"
#include "contract/protocol.h"

#pragma GCC visibility push(hidden)

/* UTF-8. A longer one loses its beginning. */
struct python_text {
    size_t length;
    char bytes[NAME_MAX_BYTES];
};

/* False if there is no string at that address. */
bool python_read_text(struct reader *reader, uintptr_t string, struct python_text *text);
uint64_t python_hash(const char *bytes, size_t length, uint64_t seed);

/* The place that was remembered for a key in this segment, or 0. */
uint32_t python_recall_name(const struct segment *segment, uint64_t key);
/* Adds the name to the segment. 0 if that is full. */
uint32_t python_add_name(struct segment *segment, uint64_t key, const char *name, size_t name_length, const char *file,
                         size_t file_length);
/* For a child, which starts with no names. */
void python_forget_names(void);

#pragma GCC visibility pop
