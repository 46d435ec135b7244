/* Decodes a file and parts it into documents. */
#include "common/yaml/yaml.h"

#include <errno.h>
#include <iconv.h>
#include <string.h>

#include "common/yaml/tree.h"

/* Windows PowerShell's `>` writes UTF-16. */
static bool decode_utf16(const char *bytes, size_t length, struct buffer *out, struct error *err) {
    size_t room = length / 2 * 3; /* no 16-bit unit takes more than three bytes */
    if (!buffer_reserve(out, room))
        return error_no_memory(err);
    iconv_t converter = iconv_open("UTF-8", "UTF-16");
    if (converter == (iconv_t)-1)
        return error_errno(err, "load libc's converter for UTF-16");
    char *from = (char *)bytes, *to = out->data;
    int failure = iconv(converter, &from, &length, &to, &room) == (size_t)-1 ? errno : 0;
    iconv_close(converter);
    buffer_commit(out, (size_t)(to - out->data));
    if (failure == EILSEQ)
        return error_set(err, EINVAL, "the UTF-16 text is ill-formed at byte %td", from - bytes);
    return !failure || error_set(err, EINVAL, "the UTF-16 text is cut short");
}

/* Files joined by cat have a BOM at the start of some later line too. */
static void copy_without_marks(const char *text, size_t length, struct buffer *out) {
    for (size_t at = 0, next; at < length; at = next) {
        const char *newline = memchr(text + at, '\n', length - at);
        next = newline ? (size_t)(newline - text) + 1 : length;
        at += next - at >= 3 && memcmp(text + at, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
        buffer_append(out, text + at, next - at);
    }
}

static bool decode(const char *text, size_t length, struct buffer *out, struct error *err) {
    if (length >= 2 && (memcmp(text, "\xff\xfe", 2) == 0 || memcmp(text, "\xfe\xff", 2) == 0))
        return decode_utf16(text, length, out, err);
    buffer_reserve(out, length);
    copy_without_marks(text, length, out);
    return buffer_append(out, "", 0) || error_no_memory(err);
}

static const char *after_line(const char *at, const char *end) {
    while (at < end && *at != '\n' && *at != '\r')
        at++;
    return at == end ? end : at + 1 + (at[0] == '\r' && at[1] == '\n');
}

static bool is_marker(const char *line, const char *marker) {
    return strncmp(line, marker, 3) == 0 && strchr(" \t\r\n", line[3]);
}

/* Returns the end of the document that begins at `start`, and counts its lines. */
static const char *yaml_document_end(const char *start, const char *end, int *lines) {
    bool has_begun = false, has_directive = false;
    for (const char *line = start; line < end; line = after_line(line, end), ++*lines) {
        if (is_marker(line, "---") && line > start && (has_begun || !has_directive))
            return line;
        if (is_marker(line, "...")) {
            ++*lines;
            return after_line(line, end);
        }
        has_directive |= *line == '%';
        has_begun |= *line != '%' && !strchr("#\r\n", line[strspn(line, " \t")]);
    }
    return end;
}

bool yaml_stream_next(const struct yaml_stream *stream, struct yaml_document *document) {
    const char *at = document->text ? document->text + document->length : stream->text.data;
    const char *end = stream->text.data + stream->text.length;
    *document = (struct yaml_document){.text = at,
                                       .is_json = stream->is_json,
                                       .line = (document->line ?: 1) + document->line_count,
                                       .alias_bytes_before = document->alias_bytes,
                                       .alias_bytes = document->alias_bytes};
    if (at + (stream->is_json ? strspn(at, JSON_SPACE) : 0) == end)
        return false;
    end = (stream->is_json ? json_value_end : yaml_document_end)(at, end, &document->line_count);
    document->length = (size_t)(end - at);
    return true;
}

static bool read_document(struct yaml_document *document, struct yaml_reading reading, cJSON **root,
                          struct error *err) {
    reading.line = document->line;
    reading.alias_bytes = document->alias_bytes_before;
    bool is_read = (document->is_json ? yaml_tree_from_json : yaml_tree_from_yaml)(document->text, document->length,
                                                                                   &reading, root, err);
    document->alias_bytes = reading.alias_bytes;
    return is_read;
}

bool yaml_document_read(struct yaml_document *document, struct yaml_items *items, cJSON **root, struct error *err) {
    return read_document(document, (struct yaml_reading){.items = items}, root, err);
}

/* One object or array, or several in a row, as jq prints them. YAML's flow style begins in the same way. */
static bool is_all_json(const struct yaml_stream *stream) {
    const struct yaml_stream as_json = {.text = stream->text, .is_json = true};
    struct yaml_document document = {0};
    bool has_value = false;
    while (yaml_stream_next(&as_json, &document)) {
        AUTO(release_json) cJSON *root = NULL;
        char first = document.text[strspn(document.text, JSON_SPACE)];
        if ((first != '{' && first != '[') ||
            !yaml_document_read(&document, &(struct yaml_items){0}, &root, &(struct error){0}))
            return false;
        has_value = true;
    }
    return has_value;
}

bool yaml_stream_open(const char *text, size_t length, struct yaml_stream *out, struct error *err) {
    if (!decode(text, length, &out->text, err))
        return false;
    out->is_json = is_all_json(out);
    return true;
}

void yaml_stream_release(struct yaml_stream *stream) {
    buffer_release(&stream->text);
}

cJSON *yaml_parse(const char *text, size_t length, struct error *err) {
    AUTO(yaml_stream_release) struct yaml_stream stream = {0};
    if (!yaml_stream_open(text, length, &stream, err))
        return NULL;
    AUTO(release_json) cJSON *root = NULL;
    for (struct yaml_document document = {0}; yaml_stream_next(&stream, &document);) {
        AUTO(release_json) cJSON *next = NULL;
        if (!read_document(&document, (struct yaml_reading){.refuses_repeated_keys = true}, &next, err))
            return NULL;
        if (root && next) {
            error_set(err, EINVAL, "line %d: expected one document, but here is another", yaml_line(next));
            return NULL;
        }
        root = root ?: TAKE(next);
    }
    if (!root && !(root = cJSON_CreateObject()))
        error_no_memory(err);
    return TAKE(root);
}
