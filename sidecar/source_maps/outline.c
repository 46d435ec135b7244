#include "sidecar/source_maps/outline.h"

#include <cjson/cJSON.h>
#include <ctype.h>
#include <errno.h>
#include <string.h>

enum { ITEMS_PER_MARK = 64, MAX_KEY_BYTES = 16, MAX_STRING_BYTES = 1024, SUPPORTED_VERSION = 3 };

/* ---- JSON. What is skipped is checked only as far as finding its end takes. ---- */

static int peek_token(struct stream *json) {
    while (isspace(stream_peek(json)))
        stream_next(json);
    return stream_peek(json);
}

static bool accept_token(struct stream *json, int token) {
    return peek_token(json) == token && stream_next(json) == token;
}

static bool skip_string(struct stream *json) {
    if (!accept_token(json, '"'))
        return false;
    for (int byte; (byte = stream_next(json)) != '"';)
        if (byte == STREAM_END || (byte == '\\' && stream_next(json) == STREAM_END))
            return false;
    return true;
}

static bool skip_value(struct stream *json) {
    for (size_t depth = 0;;) {
        int token = peek_token(json);
        bool closes = token == ']' || token == '}';
        if (depth == 0 && (closes || token == ','))
            return true;
        if (token == '"' ? !skip_string(json) : stream_next(json) == STREAM_END)
            return false;
        depth += token == '[' || token == '{';
        depth -= closes;
    }
}

static bool read_number(struct stream *json, uint32_t *number) {
    uint64_t value = 0;
    if (!isdigit(peek_token(json)))
        return false;
    while (isdigit(stream_peek(json)) && value <= INT32_MAX)
        value = value * 10 + (unsigned)(stream_next(json) - '0');
    *number = (uint32_t)value;
    return value <= INT32_MAX;
}

/* A long key is cut, which leaves it unlike any that we know. */
static bool read_key(struct stream *json, char key[MAX_KEY_BYTES]) {
    size_t length = 0;
    if (!accept_token(json, '"'))
        return false;
    for (int byte; (byte = stream_next(json)) != '"';) {
        if (byte == STREAM_END || (byte == '\\' && stream_next(json) == STREAM_END))
            return false;
        if (length < MAX_KEY_BYTES - 1)
            key[length++] = (char)byte;
    }
    key[length] = '\0';
    return accept_token(json, ':');
}

static bool read_string(struct stream *json, struct buffer *out) {
    char quoted[MAX_STRING_BYTES];
    if (peek_token(json) != '"')
        return false;
    size_t length = stream_read(json, quoted, sizeof quoted);
    cJSON *string = cJSON_ParseWithLength(quoted, length); /* which ignores what follows */
    bool is_read = cJSON_IsString(string) && buffer_append_text(out, string->valuestring);
    cJSON_Delete(string);
    return is_read;
}

/* ---- The map ---- */

struct parser {
    struct stream *json;
    struct outline *outline;
    size_t room;
    bool is_full, is_in_section;
    struct outline_section section; /* the one being read */
};

typedef bool member_reader(struct parser *parser, const char *key);

static bool read_object(struct parser *parser, member_reader *read_member) {
    if (!accept_token(parser->json, '{'))
        return false;
    if (accept_token(parser->json, '}'))
        return true;
    do {
        char key[MAX_KEY_BYTES];
        if (!read_key(parser->json, key) || !read_member(parser, key))
            return false;
    } while (accept_token(parser->json, ','));
    return accept_token(parser->json, '}');
}

static bool read_array(struct parser *parser, bool (*read_item)(struct parser *, void *), void *context) {
    if (!accept_token(parser->json, '['))
        return false;
    if (accept_token(parser->json, ']'))
        return true;
    do {
        if (!read_item(parser, context))
            return false;
    } while (accept_token(parser->json, ','));
    return accept_token(parser->json, ']');
}

static bool make_room(struct parser *parser, void *array, size_t *capacity, size_t count, size_t item_size) {
    parser->is_full =
        !array_reserve(array, capacity, count + 1, item_size) || outline_bytes(parser->outline) > parser->room;
    return !parser->is_full;
}

static bool mark_item(struct parser *parser, void *context) {
    struct outline *outline = parser->outline;
    struct outline_list *list = context;
    if (list->count++ % ITEMS_PER_MARK == 0) {
        if (!make_room(parser, &outline->marks, &outline->mark_capacity, outline->mark_count, sizeof *outline->marks))
            return false;
        outline->marks[outline->mark_count++] = stream_position(parser->json);
    }
    return skip_value(parser->json);
}

static bool mark_list(struct parser *parser, struct outline_list *list) {
    *list = (struct outline_list){.first_mark = parser->outline->mark_count};
    return read_array(parser, mark_item, list);
}

static bool mark_string(struct parser *parser, uint32_t *position) {
    *position = peek_token(parser->json) == '"' ? stream_position(parser->json) : 0;
    return skip_value(parser->json);
}

static bool keep_section(struct parser *parser) {
    struct outline *outline = parser->outline;
    if (!parser->section.mappings || !make_room(parser, &outline->sections, &outline->section_capacity,
                                                outline->section_count, sizeof *outline->sections))
        return false;
    outline->sections[outline->section_count++] = parser->section;
    return true;
}

static bool read_offset_member(struct parser *parser, const char *key) {
    if (strcmp(key, "line") == 0)
        return read_number(parser->json, &parser->section.line);
    if (strcmp(key, "column") == 0)
        return read_number(parser->json, &parser->section.column);
    return skip_value(parser->json);
}

static member_reader read_map_member;

static bool read_section_member(struct parser *parser, const char *key) {
    if (strcmp(key, "offset") == 0)
        return read_object(parser, read_offset_member);
    if (strcmp(key, "map") == 0)
        return read_object(parser, read_map_member);
    return skip_value(parser->json);
}

static bool read_section(struct parser *parser, void *context UNUSED) {
    parser->section = (struct outline_section){0};
    parser->is_in_section = true;
    bool is_read = read_object(parser, read_section_member) && keep_section(parser);
    parser->is_in_section = false;
    return is_read;
}

static bool read_map_member(struct parser *parser, const char *key) {
    uint32_t version = 0;
    if (strcmp(key, "version") == 0)
        return read_number(parser->json, &version) && version == SUPPORTED_VERSION;
    if (strcmp(key, "mappings") == 0)
        return mark_string(parser, &parser->section.mappings);
    if (strcmp(key, "sourceRoot") == 0)
        return mark_string(parser, &parser->section.source_root);
    if (strcmp(key, "sources") == 0)
        return mark_list(parser, &parser->section.sources);
    if (strcmp(key, "names") == 0)
        return mark_list(parser, &parser->section.names);
    if (strcmp(key, "sections") == 0)
        return !parser->is_in_section && read_array(parser, read_section, NULL);
    return skip_value(parser->json);
}

/* A byte order mark, or the line that keeps browsers from running a map as a script. */
static void skip_prefix(struct stream *json) {
    while (stream_peek(json) > 0 && strchr("\xef\xbb\xbf)]}'", stream_peek(json)))
        stream_next(json);
}

bool outline_read(struct outline *outline, struct stream *map, size_t room, struct error *err) {
    struct parser parser = {.json = map, .outline = outline, .room = room};
    skip_prefix(map);
    if (read_object(&parser, read_map_member) && (outline->section_count || keep_section(&parser)))
        return true;
    if (parser.is_full)
        return error_no_memory(err);
    return error_set(err, EBADMSG, "is not a source map of version 3, at byte %u", stream_position(map));
}

size_t outline_bytes(const struct outline *outline) {
    return outline->section_capacity * sizeof *outline->sections + outline->mark_capacity * sizeof *outline->marks;
}

void outline_release(struct outline *outline) {
    free(outline->sections);
    free(outline->marks);
    *outline = (struct outline){0};
}

bool outline_string(struct extent map, uint32_t position, struct effort *effort, struct buffer *out) {
    struct stream json;
    stream_open(&json, map, position, effort);
    return read_string(&json, out);
}

bool outline_item(const struct outline *outline, struct extent map, struct outline_list list, uint32_t index,
                  struct effort *effort, struct buffer *out) {
    if (index >= list.count)
        return false;
    struct stream json;
    stream_open(&json, map, outline->marks[list.first_mark + index / ITEMS_PER_MARK], effort);
    for (uint32_t skipped = 0; skipped < index % ITEMS_PER_MARK; skipped++)
        if (!skip_value(&json) || !accept_token(&json, ','))
            return false;
    return read_string(&json, out);
}
