#include "sidecar/source_maps/original.h"

#include <string.h>
#include <sys/param.h>

#include "sidecar/source_maps/function_head.h"
#include "sidecar/source_maps/paths.h"

enum { BYTES_BEFORE = 11 * 1024, BYTES_AFTER = 512 }; /* a class's name may be far from its constructor */

struct search {
    const struct map_index *index;
    struct effort *effort;
    uint32_t offset; /* of the function */
    size_t start;    /* of the same in `text` */
    char text[BYTES_BEFORE + BYTES_AFTER + 1];
};

static bool read_surroundings(struct search *search, uint32_t byte) {
    struct stream stream;
    search->start = MIN(byte, BYTES_BEFORE);
    stream_open(&stream, search->index->script, byte - search->start, search->effort);
    size_t length = stream_read(&stream, search->text, search->start + BYTES_AFTER);
    search->text[length] = '\0';
    return length >= search->start;
}

static uint32_t offset_of(const struct search *search, size_t at) {
    uint32_t units = 0;
    for (size_t i = MIN(at, search->start); i < MAX(at, search->start); i++)
        units += utf16_units((unsigned char)search->text[i]);
    return at < search->start ? search->offset - units : search->offset + units;
}

static const struct outline_section *section_of(const struct search *search, const struct mapping *mapping) {
    return &search->index->outline.sections[mapping->section];
}

static bool are_of_one_source(const struct mapping *one, const struct mapping *other) {
    return one->section == other->section && one->source == other->source;
}

/* A map gives no name for a word that was left as it was. */
static bool add_renamed_word(const struct search *search, uint32_t offset, struct buffer *out) {
    const struct map_index *index = search->index;
    struct map_hit word;
    AUTO(buffer_release) struct buffer name = {0};
    return map_index_find(index, offset, search->effort, &word) && word.mapping.has_name &&
           word.mapping.column == word.place.column &&
           outline_item(&index->outline, index->map, section_of(search, &word.mapping)->names, word.mapping.name,
                        search->effort, &name) &&
           name.length && buffer_append(out, name.data, name.length);
}

/* In a bundle, a namesake counts only if it is from the same source. */
static void add_class(const struct search *search, const struct method_owner *owner, const struct mapping *function,
                      struct buffer *out) {
    for (size_t side = 0; owner && side < COUNT_OF(owner->neighbours); side++) {
        struct map_hit other;
        if (owner->neighbours[side] == NO_NAMESAKE ||
            !map_index_find(search->index, owner->neighbours[side], search->effort, &other) ||
            !are_of_one_source(&other.mapping, function))
            continue;
        if (!add_renamed_word(search, owner->offset, out))
            buffer_append_text(out, owner->name);
        buffer_append_text(out, ".");
        return;
    }
}

static void add_name(const struct search *search, struct function_head head, const char *name,
                     const struct mapping *function, struct buffer *out) {
    if (head.word_bytes && add_renamed_word(search, offset_of(search, head.word), out))
        buffer_append_text(out, name + head.word_bytes);
    else if (strncmp(name, SCRIPT_ANONYMOUS, strlen(SCRIPT_ANONYMOUS)) == 0)
        buffer_printf(out, SCRIPT_ANONYMOUS ":%u)", function->source_line + 1);
    else
        buffer_append_text(out, name);
}

static bool add_file(const struct search *search, const char *map_path, const struct mapping *mapping,
                     struct buffer *out) {
    const struct map_index *index = search->index;
    const struct outline_section *section = section_of(search, mapping);
    AUTO(buffer_release) struct buffer url = {0};
    if (section->source_root && !outline_string(index->map, section->source_root, search->effort, &url))
        return false;
    if (url.length && url.data[url.length - 1] != '/')
        buffer_append_text(&url, "/");
    if (!outline_item(&index->outline, index->map, section->sources, mapping->source, search->effort, &url))
        return false;
    path_resolve(out, map_path, buffer_text(&url));
    return true;
}

/* A bundle's top level is made of those of many sources, so only the code being run tells which. */
static bool find_top_level(const struct search *search, struct script_frame frame, struct mapping *running,
                           struct buffer *name) {
    struct map_hit hit;
    if (!frame.distance || !map_index_find(search->index, frame.distance, search->effort, &hit))
        return false;
    *running = hit.mapping;
    return buffer_append_text(name, frame.name);
}

static bool find_function(struct search *search, struct script_frame frame, struct mapping *running,
                          struct buffer *name) {
    struct map_hit function, code;
    if (!map_index_find(search->index, search->offset, search->effort, &function) ||
        !read_surroundings(search, function.place.byte))
        return false;
    struct function_head head = function_head_find(search->text, search->start, frame.name);
    /* Code that a bundler has added has no mapping of its own, and lies in the shadow of the one before. */
    uint32_t head_units = search->offset - offset_of(search, head.start);
    if (function.place.column - function.mapping.column > head_units && !function.is_whole_line)
        return false;
    add_class(search, frame.owner, &function.mapping, name);
    add_name(search, head, frame.name, &function.mapping, name);
    /* A minifier may have moved code of another file into the function. */
    bool has_line = frame.distance &&
                    map_index_find(search->index, search->offset + frame.distance, search->effort, &code) &&
                    are_of_one_source(&code.mapping, &function.mapping);
    *running = has_line ? code.mapping : function.mapping;
    return true;
}

bool original_find(const struct map_index *index, const char *map_path, struct script_frame frame,
                   struct effort *effort, struct original *original) {
    struct search search = {.index = index, .effort = effort, .offset = frame.function.start};
    struct mapping running;
    bool is_found = strcmp(frame.name, SCRIPT_TOP_LEVEL) == 0
                        ? find_top_level(&search, frame, &running, &original->name)
                        : find_function(&search, frame, &running, &original->name);
    if (!is_found || !add_file(&search, map_path, &running, &original->file))
        return false;
    original->line = MIN(running.source_line + 1, INT32_MAX);
    return !original->name.failed && !original->file.failed;
}

void original_release(struct original *original) {
    buffer_release(&original->name);
    buffer_release(&original->file);
}
