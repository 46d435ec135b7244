/* json.h: the safe way into cJSON. Look-ups are case-sensitive, and take NULL or a non-object as "absent". */
#pragma once

#include <cjson/cJSON.h>

#include "common/buffer.h"
#include "common/error.h"

enum { JSON_MAX_DEPTH = 100 };

/* Refuses ill-formed UTF-8, NUL (which cJSON would cut a string at), deep nesting and trailing text.
 * The caller deletes the result; NULL on failure. */
MUST_USE cJSON *json_parse(const char *text, size_t length, struct error *err);
MUST_USE cJSON *json_read_file(const char *path, size_t limit, struct error *err);
void release_json(cJSON **json);

cJSON *json_get(const cJSON *object, const char *key);
/* json_at(pod, "metadata", "labels") */
#define json_at(object, ...) json_follow(object, (const char *const[]){__VA_ARGS__, NULL})
cJSON *json_follow(const cJSON *object, const char *const *keys);
/* These give `fallback` when the key is absent or has another type. */
const char *json_text(const cJSON *object, const char *key, const char *fallback);
double json_number(const cJSON *object, const char *key, double fallback);
bool json_flag(const cJSON *object, const char *key, bool fallback);

/* Appends `json` with no spacing. */
bool json_append(struct buffer *out, const cJSON *json);
/* Appends any bytes as a JSON string, with quotes. Ill-formed UTF-8 becomes '?'. */
bool json_append_string(struct buffer *out, const char *text, size_t length);
