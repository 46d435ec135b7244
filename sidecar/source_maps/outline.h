/* outline.h: where the parts of a source map's JSON lie, so that each can be read when it is needed. JSON libraries,
 * even those that stream, hold each string whole, and one string here may be larger than the sidecar's memory. */
#pragma once

#include "common/buffer.h"
#include "sidecar/source_maps/stream.h"

/* An array of strings. */
struct outline_list {
    uint32_t count, first_mark;
};

/* A plain map is one section, and an index map has several. A position of 0 means that there is no such part. */
struct outline_section {
    uint32_t line, column; /* in the script, from 0 */
    uint32_t mappings, source_root;
    struct outline_list sources, names;
};

/* Start from {0}. */
struct outline {
    struct outline_section *sections;
    uint32_t *marks; /* the positions of every so many strings of each list */
    size_t section_count, section_capacity, mark_count, mark_capacity;
};

/* Fails with ENOMEM if it would hold more than `room` bytes, and otherwise with EBADMSG. */
MUST_USE bool outline_read(struct outline *outline, struct stream *map, size_t room, struct error *err);
size_t outline_bytes(const struct outline *outline);
void outline_release(struct outline *outline);

/* These append a string, and are false for one that is null or too long. */
bool outline_string(struct extent map, uint32_t position, struct effort *effort, struct buffer *out);
bool outline_item(const struct outline *outline, struct extent map, struct outline_list list, uint32_t index,
                  struct effort *effort, struct buffer *out);
