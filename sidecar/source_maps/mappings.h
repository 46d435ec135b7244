/* mappings.h: decodes a source map's "mappings" (ECMA-426), in which each segment is a difference from the last. */
#pragma once

#include "sidecar/source_maps/outline.h"

/* It is also all that the decoder needs to go on from there. Everything counts from 0. */
struct mapping {
    uint32_t line, column; /* in the script */
    uint32_t source, source_line, name;
    uint32_t section;
    uint32_t end; /* of its text in the map */
    bool has_source, has_name;
};

enum mapping_result { MAPPING_FOUND, MAPPING_END, MAPPING_BROKEN };

/* A mapping with no source at the section's start. */
struct mapping mapping_first(const struct outline *outline, uint32_t section);
/* Goes on through all the sections. `map` must be at mapping->end. Mappings that are out of order count as broken. */
enum mapping_result mapping_next(const struct outline *outline, struct stream *map, struct mapping *mapping);

static inline bool mapping_is_after(const struct mapping *mapping, uint32_t line, uint32_t column) {
    return mapping->line > line || (mapping->line == line && mapping->column > column);
}
