/* places.h: adds each function's name to the segment only once, and remembers its place there. Signal-safe.
 *
 * A name is known by its text, never by an address: a freed function's successor often has the very same addresses,
 * and code that is loaded over and over must not fill the segment. A place of 0 means none. */
#pragma once

#include "contract/protocol.h"

#pragma GCC visibility push(hidden)

enum { PLACE_BITS = 22 }; /* hold any place */

/* Adds the name if it is new. 0 if the segment is full. */
uint32_t place_of_name(struct segment *segment, const char *name, size_t name_length, const char *file,
                       size_t file_length);

/* The same in two steps, for a caller that has a key before it has the name. */
uint32_t place_recall(const struct segment *segment, uint64_t key);
uint32_t place_add(struct segment *segment, uint64_t key, const char *name, size_t name_length, const char *file,
                   size_t file_length);

/* For a child, which starts with no names. */
void places_forget(void);

static inline uint64_t frame_at_place(uint32_t place, uint32_t line) {
    return place ? frame_make(FRAME_NAMED, place, line) : frame_marker(MARKER_NAMES_FULL);
}

#pragma GCC visibility pop
