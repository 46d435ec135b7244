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

/* As a byte, or as an escape. */
static bool holds_nul(const char *text, size_t length) {
    static const char escape[] = "\\u0000";
    const char *end = text + length;
    for (const char *at = memchr(text, '\\', length); at && (size_t)(end - at) >= strlen(escape);) {
        if (memcmp(at, escape, strlen(escape)) == 0)
            return true;
        at += 2; /* what it escapes may be a backslash too */
        at = memchr(at, '\\', (size_t)(end - at));
    }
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

/* As cJSON_IsObject and its kin, without a call into the library for each of a review's thousand look-ups. */
static bool has_type(const cJSON *item, int type) {
    return item && (item->type & 0xff) == type;
}

/* As cJSON_GetObjectItemCaseSensitive, but most keys are passed over by their first letter. */
cJSON *json_get(const cJSON *object, const char *key) {
    if (!key)
        return NULL;
    for (cJSON *member = has_type(object, cJSON_Object) ? object->child : NULL; member && member->string;
         member = member->next)
        if (member->string[0] == key[0] && strcmp(member->string, key) == 0)
            return member;
    return NULL;
}

cJSON *json_follow(const cJSON *object, const char *const *keys) {
    while (*keys)
        object = json_get(object, *keys++);
    return (cJSON *)object;
}

const char *json_text(const cJSON *object, const char *key, const char *fallback) {
    const cJSON *item = json_get(object, key);
    return has_type(item, cJSON_String) ? item->valuestring : fallback;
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

/* The ASCII that needs no escape: all from the space on, but for the quote and the backslash. */
static const bool is_plain[256] = {[' ' ... '!'] = true, ['#' ... '['] = true, [']' ... 0x7f] = true};
enum { ESCAPE_MAX_BYTES = sizeof "\\u0000" - 1 };

/* Returns the end of what it wrote. */
static char *write_escape(char *to, unsigned char byte) {
    static const char digits[] = "0123456789abcdef";
    *to++ = '\\';
    if (byte >= ' ') {
        *to++ = (char)byte;
        return to;
    }
    const char code[] = {'u', '0', '0', digits[byte >> 4], digits[byte & 0xf]};
    return mempcpy(to, code, sizeof code);
}

/* Every key and text of an admission reply passes here, so it writes straight into the buffer's room. */
bool json_append_string(struct buffer *out, const char *text, size_t length) {
    if (!buffer_reserve(out, length + strlen("\"\"")))
        return false;
    size_t start = out->length;
    bool is_ascii = true;
    char *to = out->data + start;
    *to++ = '"';
    for (const char *at = text, *end = text + length; at < end; at++) {
        unsigned char byte = (unsigned char)*at;
        if (is_plain[byte]) {
            *to++ = *at;
        } else if (byte >= 0x80) {
            *to++ = *at;
            is_ascii = false;
        } else {
            buffer_commit(out, (size_t)(to - out->data) - out->length);
            if (!buffer_reserve(out, ESCAPE_MAX_BYTES + (size_t)(end - at)))
                return false;
            to = write_escape(out->data + out->length, byte);
        }
    }
    *to++ = '"';
    buffer_commit(out, (size_t)(to - out->data) - out->length);
    if (!is_ascii)
        utf8_mend(out->data + start, out->length - start);
    return true;
}
