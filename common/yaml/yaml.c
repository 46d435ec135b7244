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
    copy_without_marks(text, length, out);
    return buffer_append(out, "", 0) || error_no_memory(err);
}

static bool add_document(struct yaml_stream *stream, struct yaml_document document, struct error *err) {
    if (!array_reserve(&stream->documents, &stream->capacity, stream->count + 1, sizeof document)) {
        cJSON_Delete(document.root);
        return error_no_memory(err);
    }
    stream->documents[stream->count++] = document;
    return true;
}

static void drop_documents(struct yaml_stream *stream) {
    while (stream->count)
        cJSON_Delete(stream->documents[--stream->count].root);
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

static bool parse_yaml(struct yaml_stream *stream, struct yaml_reading reading, struct error *err) {
    const char *at = stream->text.data, *end = at + stream->text.length;
    while (at < end) {
        int lines = 0;
        struct yaml_document document = {.text = at, .length = (size_t)(yaml_document_end(at, end, &lines) - at)};
        if (!yaml_tree_from_yaml(at, document.length, &reading, &document.root, err) ||
            !add_document(stream, document, err))
            return false;
        at += document.length;
        reading.line += lines;
    }
    return true;
}

/* Returns the end of the object or array that begins at `at`, and counts its lines. */
static const char *json_value_end(const char *at, const char *end, int *lines) {
    size_t depth = 0;
    for (bool is_quoted = false; at < end; at++) {
        *lines += *at == '\n';
        if (is_quoted && *at == '\\' && at + 1 < end)
            at++;
        else if (*at == '"')
            is_quoted = !is_quoted;
        else if (!is_quoted && (*at == '{' || *at == '['))
            depth++;
        else if (!is_quoted && (*at == '}' || *at == ']') && --depth == 0)
            return at + 1;
    }
    return end;
}

/* One value or several in a row, as jq prints them. */
static bool parse_json(struct yaml_stream *stream, struct yaml_reading reading, struct error *err) {
    const char *at = stream->text.data, *end = at + stream->text.length;
    while (at + strspn(at, " \t\r\n") < end) {
        if (!strchr("{[", at[strspn(at, " \t\r\n")]))
            return error_set(err, EINVAL, "line %d: text follows the JSON", reading.line);
        int lines = 0;
        size_t length = (size_t)(json_value_end(at, end, &lines) - at);
        struct yaml_document document = {0};
        if (!yaml_tree_from_json(at, length, &reading, &document.root, err) || !add_document(stream, document, err))
            return false;
        at += length;
        reading.line += lines;
    }
    return true;
}

static bool parse(const char *text, size_t length, bool refuses_repeated_keys, struct yaml_stream *out,
                  struct error *err) {
    if (!decode(text, length, &out->text, err))
        return false;
    const struct yaml_reading reading = {.line = 1, .refuses_repeated_keys = refuses_repeated_keys};
    char first = out->text.data[strspn(out->text.data, " \t\r\n")];
    if ((first == '{' || first == '[') && parse_json(out, reading, err))
        return true;
    drop_documents(out); /* YAML's flow style begins in the same way */
    return parse_yaml(out, reading, err);
}

bool yaml_stream_parse(const char *text, size_t length, struct yaml_stream *out, struct error *err) {
    return parse(text, length, false, out, err);
}

void yaml_stream_release(struct yaml_stream *stream) {
    drop_documents(stream);
    free(stream->documents);
    buffer_release(&stream->text);
    *stream = (struct yaml_stream){0};
}

cJSON *yaml_parse(const char *text, size_t length, struct error *err) {
    AUTO(yaml_stream_release) struct yaml_stream stream = {0};
    if (!parse(text, length, true, &stream, err))
        return NULL;
    AUTO(release_json) cJSON *root = NULL;
    for (size_t i = 0; i < stream.count; i++) {
        if (root && stream.documents[i].root) {
            error_set(err, EINVAL, "line %d: expected one document, but here is another",
                      yaml_line(stream.documents[i].root));
            return NULL;
        }
        root = root ?: TAKE(stream.documents[i].root);
    }
    if (!root && !(root = cJSON_CreateObject()))
        error_no_memory(err);
    return TAKE(root);
}
