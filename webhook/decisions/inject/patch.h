/* patch.h: builds a JSON Patch (RFC 6902). Each operation is applied to the document as it is written, from the very
 * text that will be sent, so one that could not be applied is known before anyone else sees it. */
#pragma once

#include "common/json_writer.h"

enum { PATCH_PATH_MAX_BYTES = 1024, PATCH_APPEND = -1 };

/* Start from {.document = ...}. After a failure nothing more happens, and the document is half changed. */
struct patch {
    cJSON *document;
    struct buffer operations; /* without the brackets */
    bool failed;
    struct error error;
    /* private */
    struct buffer value_text;
    struct json_writer value;
};

/* Gives the writer for one operation's value. The patch has only one, so use it before any other call. */
struct json_writer *patch_new_value(struct patch *patch);

/* `parent` is a JSON pointer; objects that it lacks are made. `key` is not escaped. */

/* Sets a member, unless it has that value already. */
void patch_set(struct patch *patch, const char *parent, const char *key, const struct json_writer *value);
void patch_set_text(struct patch *patch, const char *parent, const char *key, const char *text);
/* Inserts into the list `key`, which is made if need be. */
void patch_insert(struct patch *patch, const char *parent, const char *key, int index, const struct json_writer *value);
/* Removes a member, or with a number for `key` an item, if it is there. */
void patch_remove(struct patch *patch, const char *parent, const char *key);
/* Removes an item of the list `key`. */
void patch_remove_item(struct patch *patch, const char *parent, const char *key, int index);
/* The content of a buffer that is to go into the patch, which fails if the buffer has. */
const char *patch_text(struct patch *patch, const struct buffer *text);
/* Appends the whole patch. */
void patch_append_json(const struct patch *patch, struct buffer *out);
void patch_release(struct patch *patch);
