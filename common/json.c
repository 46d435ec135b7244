#include "common/json.h"

#include <errno.h>
#include <string.h>

#include "common/file.h"
#include "common/utf8.h"

static size_t line_of(const char *text, size_t offset) {
    size_t line = 1;
    for (size_t i = 0; i < offset; i++)
        line += text[i] == '\n';
    return line;
}

static bool holds_nul(const char *text, size_t length) {
    const char *end = text + length;
    for (const char *at = text; at < end && (at = memchr(at, '\\', (size_t)(end - at))); at += 2)
        if (end - at < 6 || memcmp(at, "\\u0000", 6) == 0)
            return end - at >= 6 || memchr(text, '\0', length);
    return memchr(text, '\0', length);
}

static bool is_shallow(const cJSON *json, int levels) {
    for (const cJSON *item = json->child; item; item = item->next)
        if (levels == 0 || (item->child && !is_shallow(item, levels - 1)))
            return false;
    return true;
}

static bool check_text(const char *text, size_t length, struct error *err) {
    if (length == 0)
        return error_set(err, EINVAL, "expected JSON, but it is empty");
    size_t valid = utf8_valid_prefix(text, length);
    if (valid < length)
        return error_set(err, EINVAL, "line %zu is not UTF-8", line_of(text, valid));
    return !holds_nul(text, length) || error_set(err, EINVAL, "JSON holds a NUL character");
}

cJSON *json_parse(const char *text, size_t length, struct error *err) {
    if (!check_text(text, length, err))
        return NULL;
    const char *end = text;
    AUTO(release_json) cJSON *json = cJSON_ParseWithLengthOpts(text, length, &end, false);
    while (json && end < text + length && strchr(" \t\r\n", *end))
        end++;
    if (!json || end < text + length)
        error_set(err, EINVAL, "invalid JSON at line %zu (byte %td)", line_of(text, (size_t)(end - text)), end - text);
    else if (!is_shallow(json, JSON_MAX_DEPTH))
        error_set(err, E2BIG, "JSON is nested deeper than the limit of %d levels", JSON_MAX_DEPTH);
    else
        return TAKE(json);
    return NULL;
}

cJSON *json_read_file(const char *path, size_t limit, struct error *err) {
    AUTO(buffer_release) struct buffer text = {0};
    if (!file_read(path, limit, &text, err))
        return NULL;
    cJSON *json = json_parse(text.data, text.length, err);
    if (!json)
        error_wrap(err, "%s", path);
    return json;
}

void release_json(cJSON **json) {
    cJSON_Delete(*json);
}

cJSON *json_get(const cJSON *object, const char *key) {
    return cJSON_IsObject(object) ? cJSON_GetObjectItemCaseSensitive(object, key) : NULL;
}

cJSON *json_follow(const cJSON *object, const char *const *keys) {
    while (*keys)
        object = json_get(object, *keys++);
    return (cJSON *)object;
}

const char *json_text(const cJSON *object, const char *key, const char *fallback) {
    const cJSON *item = json_get(object, key);
    return cJSON_IsString(item) ? item->valuestring : fallback;
}

double json_number(const cJSON *object, const char *key, double fallback) {
    const cJSON *item = json_get(object, key);
    return cJSON_IsNumber(item) ? item->valuedouble : fallback;
}

bool json_flag(const cJSON *object, const char *key, bool fallback) {
    const cJSON *item = json_get(object, key);
    return cJSON_IsBool(item) ? cJSON_IsTrue(item) : fallback;
}

bool json_append(struct buffer *out, const cJSON *json) {
    char *text = cJSON_PrintUnformatted(json);
    out->failed |= !text;
    bool appended = text && buffer_append_text(out, text);
    cJSON_free(text);
    return appended;
}

bool json_append_string(struct buffer *out, const char *text, size_t length) {
    size_t start = out->length, plain = 0;
    buffer_append(out, "\"", 1);
    for (size_t i = 0; i < length; i++) {
        unsigned char byte = (unsigned char)text[i];
        if (byte >= ' ' && byte != '"' && byte != '\\')
            continue;
        buffer_append(out, text + plain, i - plain);
        plain = i + 1;
        if (byte < ' ')
            buffer_printf(out, "\\u%04x", byte);
        else
            buffer_append(out, (char[]){'\\', (char)byte}, 2);
    }
    buffer_append(out, text + plain, length - plain);
    if (!buffer_append(out, "\"", 1))
        return false;
    utf8_mend(out->data + start, out->length - start);
    return true;
}
