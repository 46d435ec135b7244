/* Builds the tree of a JSON document, which libyaml reads only in part. */
#include <errno.h>
#include <string.h>

#include "common/yaml/tree.h"

/* A NUL ends the text, so there is a next byte. */
static bool ends_line(const char *at) {
    return *at == '\n' || (*at == '\r' && at[1] != '\n');
}

struct json_cursor {
    const char *at;
    int line;
    const struct yaml_reading *reading;
};

static void skip_to_value(struct json_cursor *cursor) {
    for (; (unsigned char)*cursor->at <= ' ' || strchr(",:]}", *cursor->at); cursor->at++)
        cursor->line += ends_line(cursor->at);
}

static void skip_string(struct json_cursor *cursor) {
    for (cursor->at++; *cursor->at != '"'; cursor->at++)
        cursor->at += *cursor->at == '\\';
    cursor->at++;
}

/* Walks text that is known to be valid beside its tree, noting the lines and the text that cJSON drops. */
static bool annotate(struct json_cursor *cursor, cJSON *node, struct error *err) {
    skip_to_value(cursor);
    node->valueint = cursor->line;
    if (node->string) {
        skip_string(cursor);
        skip_to_value(cursor);
    }
    if (cJSON_IsString(node)) {
        skip_string(cursor);
        return true;
    }
    if (!cJSON_IsObject(node) && !cJSON_IsArray(node)) {
        size_t length = strspn(cursor->at, "+-.0123456789Eaeflnrstu");
        node->valuestring = strndup(cursor->at, length);
        cursor->at += length;
        return node->valuestring || error_no_memory(err);
    }
    cursor->at++;
    for (cJSON *child = node->child; child; child = child->next)
        if (!annotate(cursor, child, err))
            return false;
    AUTO(table_release) struct table members = {.value_size = sizeof(void *)};
    AUTO(release_json) cJSON *discarded = cJSON_CreateArray();
    if (!discarded)
        return error_no_memory(err);
    return cJSON_IsArray(node) || yaml_settle_repeats(node, cursor->reading, &members, discarded, err);
}

static bool read_whole(const char *text, size_t length, const struct yaml_reading *reading, int line, cJSON **root,
                       struct error *err) {
    AUTO(release_json) cJSON *tree = json_parse(text, length, err);
    struct json_cursor cursor = {.at = text, .line = line, .reading = reading};
    if (!tree || !annotate(&cursor, tree, err))
        return false;
    *root = TAKE(tree);
    return true;
}

const char *json_value_end(const char *at, const char *end, int *lines) {
    size_t depth = 0;
    for (bool is_quoted = false; at < end; at++) {
        *lines += ends_line(at);
        if (is_quoted && *at == '\\' && at + 1 < end)
            at++;
        else if (*at == '"')
            is_quoted = !is_quoted;
        else if (is_quoted)
            continue;
        else if (*at == '{' || *at == '[')
            depth++;
        else if (depth == 0 && (*at == ',' || *at == ':' || *at == '}' || *at == ']'))
            return at;
        else if ((*at == '}' || *at == ']') && --depth == 0)
            return at + 1;
    }
    return end;
}

static const char *skip_space(const char *at, const char *end, int *lines) {
    for (; at < end && *at && strchr(JSON_SPACE, *at); at++)
        *lines += ends_line(at);
    return at;
}

/* The [ that opens the root or its first `items`, or NULL. It counts the lines up to there. */
static const char *find_list(const char *at, const char *end, int *lines) {
    at = skip_space(at, end, lines);
    while (at < end && (*at == '{' || *at == ',')) {
        const char *key = skip_space(at + 1, end, lines), *colon = json_value_end(key, end, lines);
        if (colon == end || *colon != ':')
            return NULL;
        at = skip_space(colon + 1, end, lines);
        if (at < end && *at == '[' && strncmp(key, "\"items\"", strlen("\"items\"")) == 0)
            return at;
        at = skip_space(json_value_end(at, end, lines), end, lines);
    }
    return at < end && *at == '[' ? at : NULL;
}

/* Returns the list's ], or NULL. */
static const char *hand_over_items(const char *at, const char *end, const struct yaml_reading *reading, int *line,
                                   struct error *err) {
    const struct yaml_items *items = reading->items;
    const char *first = skip_space(at + 1, end, line);
    if (first < end && *first == ']')
        return first;
    for (const char *start = first;; start = at + 1) {
        int item_line = *line;
        at = skip_space(json_value_end(start, end, line), end, line);
        AUTO(release_json) cJSON *item = NULL;
        if (!read_whole(start, (size_t)(at - start), reading, item_line, &item, err) ||
            (items->take && !items->take(items->context, item, err)))
            return NULL;
        if (at < end && *at == ']')
            return at;
        if (at == end || *at != ',') {
            error_set(err, EINVAL, "line %d: invalid JSON", *line);
            return NULL;
        }
    }
}

bool yaml_tree_from_json(const char *text, size_t length, struct yaml_reading *reading, cJSON **root,
                         struct error *err) {
    int line = reading->line;
    const char *end = text + length, *opening = reading->items ? find_list(text, end, &line) : NULL;
    if (!opening)
        return read_whole(text, length, reading, reading->line, root, err);
    int opening_line = line;
    const char *closing = hand_over_items(opening, end, reading, &line, err);
    if (!closing)
        return false;
    reading->items->lists++;
    /* The line breaks stay, so that what follows keeps its lines. */
    AUTO(buffer_release) struct buffer rest = {0};
    buffer_append(&rest, text, (size_t)(opening + 1 - text));
    for (; opening_line < line; opening_line++)
        buffer_append(&rest, "\n", 1);
    if (!buffer_append(&rest, closing, (size_t)(end - closing)))
        return error_no_memory(err);
    return read_whole(rest.data, rest.length, reading, reading->line, root, err);
}
