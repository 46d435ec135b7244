#include "sidecar/source_maps/mappings.h"

#include "common/base64.h"

enum { COLUMN, SOURCE, SOURCE_LINE, SOURCE_COLUMN, NAME, MAX_FIELDS };
enum { DIGIT_BITS = 5, GOES_ON = 1 << DIGIT_BITS, MAX_NUMBER_BITS = 35 };

/* The lowest digit comes first, and its lowest bit is the sign. */
static bool read_difference(struct stream *map, int64_t *difference) {
    int64_t bits = 0;
    for (unsigned shift = 0; shift < MAX_NUMBER_BITS; shift += DIGIT_BITS) {
        int byte = stream_next(map);
        int digit = base64_digit_value(byte == '\\' && stream_peek(map) == '/' ? stream_next(map) : byte);
        if (digit < 0)
            return false;
        bits |= (int64_t)(digit % GOES_ON) << shift;
        if (digit < GOES_ON) {
            *difference = bits & 1 ? -(bits >> 1) : bits >> 1;
            return true;
        }
    }
    return false;
}

static bool add(uint32_t *value, int64_t difference) {
    int64_t sum = *value + difference;
    *value = (uint32_t)sum;
    return sum >= 0 && sum <= INT32_MAX;
}

static bool ends_segment(int byte) {
    return byte == ',' || byte == ';' || byte == '"';
}

static bool read_segment(const struct outline_section *section, struct stream *map, struct mapping *mapping) {
    int64_t fields[MAX_FIELDS] = {0};
    unsigned count = 0;
    while (!ends_segment(stream_peek(map)))
        if (count == MAX_FIELDS || !read_difference(map, &fields[count++]))
            return false;
    mapping->has_source = count > SOURCE_COLUMN;
    mapping->has_name = count > NAME;
    mapping->end = stream_position(map);
    if ((count > SOURCE && !mapping->has_source) || fields[COLUMN] < 0)
        return false;
    return add(&mapping->column, fields[COLUMN]) && add(&mapping->source, fields[SOURCE]) &&
           add(&mapping->source_line, fields[SOURCE_LINE]) && add(&mapping->name, fields[NAME]) &&
           (!mapping->has_source || mapping->source < section->sources.count) &&
           (!mapping->has_name || mapping->name < section->names.count);
}

struct mapping mapping_first(const struct outline *outline, uint32_t section) {
    const struct outline_section *first = &outline->sections[section];
    return (struct mapping){
        .line = first->line, .column = first->column, .section = section, .end = first->mappings + 1};
}

static enum mapping_result enter_next_section(const struct outline *outline, struct stream *map,
                                              struct mapping *mapping) {
    if (mapping->section + 1 == outline->section_count)
        return MAPPING_END;
    *mapping = mapping_first(outline, mapping->section + 1);
    stream_open(map, map->extent, mapping->end, map->effort);
    return MAPPING_FOUND;
}

enum mapping_result mapping_next(const struct outline *outline, struct stream *map, struct mapping *mapping) {
    const struct mapping before = *mapping;
    while (stream_peek(map) == ',' || stream_peek(map) == ';') {
        if (stream_next(map) == ';') {
            mapping->line++;
            mapping->column = 0;
        }
    }
    if (stream_peek(map) != '"')
        return read_segment(&outline->sections[mapping->section], map, mapping) ? MAPPING_FOUND : MAPPING_BROKEN;
    enum mapping_result result = enter_next_section(outline, map, mapping);
    return mapping_is_after(&before, mapping->line, mapping->column) ? MAPPING_BROKEN : result;
}
