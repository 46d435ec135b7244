#include "common/json_writer.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

static void put(struct json_writer *writer, char mark) {
    struct buffer *out = writer->out;
    bool has_room = !out->failed && out->capacity - out->length > 1; /* the usual case, which needs no call */
    if (has_room || buffer_reserve(out, 1)) {
        out->data[out->length++] = mark;
        out->data[out->length] = '\0';
    }
}

static void begin_value(struct json_writer *writer, const char *key) {
    if (writer->needs_comma)
        put(writer, ',');
    writer->needs_comma = true;
    if (key) {
        json_append_string(writer->out, key, strlen(key));
        put(writer, ':');
    }
}

static void begin_group(struct json_writer *writer, const char *key, char bracket) {
    begin_value(writer, key);
    put(writer, bracket);
    writer->needs_comma = false;
}

static void end_group(struct json_writer *writer, char bracket) {
    put(writer, bracket);
    writer->needs_comma = true;
}

void json_begin_object(struct json_writer *writer, const char *key) {
    begin_group(writer, key, '{');
}

void json_end_object(struct json_writer *writer) {
    end_group(writer, '}');
}

void json_begin_array(struct json_writer *writer, const char *key) {
    begin_group(writer, key, '[');
}

void json_end_array(struct json_writer *writer) {
    end_group(writer, ']');
}

void json_begin_string(struct json_writer *writer, const char *key) {
    begin_group(writer, key, '"');
}

void json_end_string(struct json_writer *writer) {
    end_group(writer, '"');
}

void json_write_text(struct json_writer *writer, const char *key, const char *text) {
    json_write_bytes(writer, key, text, strlen(text));
}

void json_write_bytes(struct json_writer *writer, const char *key, const char *text, size_t length) {
    begin_value(writer, key);
    json_append_string(writer->out, text, length);
}

void json_write_texts(struct json_writer *writer, const char *key, const char *const *texts) {
    json_begin_array(writer, key);
    for (; *texts; texts++)
        json_write_text(writer, NULL, *texts);
    json_end_array(writer);
}

void json_write_integer(struct json_writer *writer, const char *key, int64_t number) {
    begin_value(writer, key);
    buffer_printf(writer->out, "%" PRId64, number);
}

void json_write_number(struct json_writer *writer, const char *key, double number) {
    begin_value(writer, key);
    if (isfinite(number))
        buffer_printf(writer->out, "%.13g", number);
    else
        buffer_append_text(writer->out, "null");
}

void json_write_flag(struct json_writer *writer, const char *key, bool flag) {
    json_write_json(writer, key, flag ? "true" : "false");
}

void json_write_tree(struct json_writer *writer, const char *key, const cJSON *tree) {
    begin_value(writer, key);
    json_append(writer->out, tree);
}

void json_write_json(struct json_writer *writer, const char *key, const char *json) {
    begin_value(writer, key);
    buffer_append_text(writer->out, json);
}
