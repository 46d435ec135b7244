/* json_writer.h: appends JSON to a buffer, value by value, and places the quotes and commas. It is for where a cJSON
 * tree would cost too much, or would round a 64-bit number. Start from {.out = &buffer}, and check buffer.failed once,
 * at the end.
 *
 * `key` names the value inside an object. It is NULL inside an array, and at the top. */
#pragma once

#include <stdint.h>

#include "common/json.h"

struct json_writer {
    struct buffer *out;
    bool needs_comma;
};

void json_begin_object(struct json_writer *writer, const char *key);
void json_end_object(struct json_writer *writer);
void json_begin_array(struct json_writer *writer, const char *key);
void json_end_array(struct json_writer *writer);

/* Ill-formed UTF-8 becomes '?'. */
void json_write_text(struct json_writer *writer, const char *key, const char *text);
void json_write_bytes(struct json_writer *writer, const char *key, const char *text, size_t length);
/* An array. `texts` ends with NULL. */
void json_write_texts(struct json_writer *writer, const char *key, const char *const *texts);
void json_write_integer(struct json_writer *writer, const char *key, int64_t number);
/* To 13 digits, which hides the rounding of a long sum. One that is not finite becomes null. */
void json_write_number(struct json_writer *writer, const char *key, double number);
void json_write_flag(struct json_writer *writer, const char *key, bool flag);
void json_write_tree(struct json_writer *writer, const char *key, const cJSON *tree);
/* `json` is a whole value that a writer, or cJSON, has made before. */
void json_write_json(struct json_writer *writer, const char *key, const char *json);

/* For a string that is too large to copy. Between the two, the caller appends text that needs no escaping. */
void json_begin_string(struct json_writer *writer, const char *key);
void json_end_string(struct json_writer *writer);
