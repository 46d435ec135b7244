#include "sidecar/source_maps/map_index.h"

#include <errno.h>
#include <string.h>

enum { CHECKPOINT_BYTES = 12 * 1024 }; /* of both files together */

struct checkpoint {
    struct mapping mapping;
    struct text_place place;
};

/* A map does not say which build it is of. But one of another build soon points into the middle of words and past the
 * ends of lines, which a true one hardly ever does. Each such misfit adds to the doubt, and each fit takes one off. */
enum { DOUBT_OF_MISFIT = 24, MOST_DOUBT = 3 * DOUBT_OF_MISFIT };

struct fit {
    unsigned doubt;
    uint64_t mappings, misfits;
};

static bool go_to_mapping(struct script_text *text, const struct mapping *mapping) {
    uint32_t from = text->place.offset;
    if (!script_text_go_to(text, mapping->line, mapping->column))
        return !mapping->has_source;
    int next = stream_peek(&text->stream);
    bool splits_word = is_in_identifier(text->last_byte) && is_in_identifier(next);
    if (mapping->has_name)
        return !splits_word;
    return !splits_word || text->place.offset - from <= 1; /* some maps have every character */
}

static void weigh(struct fit *fit, bool fits) {
    fit->mappings++;
    fit->misfits += !fits;
    if (!fits)
        fit->doubt += DOUBT_OF_MISFIT;
    else if (fit->doubt)
        fit->doubt--;
}

static bool add_checkpoint(struct map_index *index, struct checkpoint checkpoint, size_t room) {
    const struct checkpoint *last = index->count ? &index->checkpoints[index->count - 1] : NULL;
    if (last &&
        checkpoint.mapping.end - last->mapping.end + checkpoint.place.byte - last->place.byte < CHECKPOINT_BYTES)
        return true;
    if (!array_reserve(&index->checkpoints, &index->capacity, index->count + 1, sizeof checkpoint))
        return false;
    index->checkpoints[index->count++] = checkpoint;
    return map_index_bytes(index) <= room;
}

static struct text_place start_of_script(struct map_index *index, struct effort *effort) {
    static const char mark[] = "\xef\xbb\xbf";
    char first[sizeof mark] = "";
    struct stream stream;
    stream_open(&stream, index->script, 0, effort);
    stream_read(&stream, first, strlen(mark));
    index->has_byte_order_mark = strcmp(first, mark) == 0;
    return (struct text_place){.byte = index->has_byte_order_mark ? strlen(mark) : 0};
}

bool map_index_build(struct map_index *index, size_t room, struct effort *effort, struct error *err) {
    struct stream map;
    stream_open(&map, index->map, 0, effort);
    if (!outline_read(&index->outline, &map, room, err))
        return false;
    struct script_text text;
    struct mapping mapping = mapping_first(&index->outline, 0);
    script_text_open(&text, index->script, start_of_script(index, effort), effort);
    stream_open(&map, index->map, mapping.end, effort);
    struct fit fit = {0};
    enum mapping_result result = MAPPING_FOUND;
    for (; result == MAPPING_FOUND && fit.doubt <= MOST_DOUBT; result = mapping_next(&index->outline, &map, &mapping)) {
        weigh(&fit, go_to_mapping(&text, &mapping));
        if (!add_checkpoint(index, (struct checkpoint){mapping, text.place}, room))
            return error_no_memory(err);
    }
    if (result == MAPPING_BROKEN)
        return error_set(err, EBADMSG, "has broken mappings, at byte %u", stream_position(&map));
    if (fit.doubt > MOST_DOUBT || fit.misfits * DOUBT_OF_MISFIT > fit.mappings)
        return error_set(err, ESTALE, "does not fit it, at line %u", text.place.line + 1);
    script_text_go_to_offset(&text, UINT32_MAX);
    index->script_length = text.place.offset;
    return true;
}

size_t map_index_bytes(const struct map_index *index) {
    return outline_bytes(&index->outline) + index->capacity * sizeof *index->checkpoints;
}

void map_index_release(struct map_index *index) {
    outline_release(&index->outline);
    free(TAKE(index->checkpoints));
    index->count = index->capacity = 0;
}

/* The last that is before the offset, since mappings at it may lie on both sides of one that is at it; or the first. */
static const struct checkpoint *checkpoint_for(const struct map_index *index, uint32_t offset) {
    size_t low = 0;
    for (size_t high = index->count; high - low > 1;) {
        size_t middle = low + (high - low) / 2;
        if (index->checkpoints[middle].place.offset < offset)
            low = middle;
        else
            high = middle;
    }
    return &index->checkpoints[low];
}

bool map_index_find(const struct map_index *index, uint32_t offset, struct effort *effort, struct map_hit *hit) {
    const struct checkpoint *checkpoint = checkpoint_for(index, offset);
    struct script_text text;
    script_text_open(&text, index->script, checkpoint->place, effort);
    if (offset < checkpoint->place.offset || !script_text_go_to_offset(&text, offset))
        return false;
    *hit = (struct map_hit){.place = text.place, .mapping = checkpoint->mapping};
    struct stream map;
    struct mapping next = checkpoint->mapping;
    stream_open(&map, index->map, next.end, effort);
    enum mapping_result result;
    while ((result = mapping_next(&index->outline, &map, &next)) == MAPPING_FOUND &&
           !mapping_is_after(&next, hit->place.line, hit->place.column))
        hit->mapping = next;
    hit->is_whole_line = hit->mapping.column == 0 && (result == MAPPING_END || next.line > hit->place.line);
    return result != MAPPING_BROKEN && hit->mapping.has_source && hit->mapping.line == hit->place.line;
}
