/* tree.h: builds the tree of one document. Only this folder uses it. */
#pragma once

#include "common/table.h"
#include "common/yaml/items.h"
#include "common/yaml/node.h"

enum {
    YAML_MAX_DEPTH = JSON_MAX_DEPTH,
    YAML_MAX_ALIAS_BYTES = 32 * 1024 * 1024, /* the memory that aliases and merge keys may expand to, in one file */
};

#define JSON_SPACE " \t\r\n"

struct yaml_reading {
    int line; /* where the document begins */
    size_t alias_bytes;
    bool refuses_repeated_keys;
    struct yaml_items *items; /* may be NULL */
};

/* *root is NULL if the text holds no document. */
MUST_USE bool yaml_tree_from_yaml(const char *text, size_t length, struct yaml_reading *reading, cJSON **root,
                                  struct error *err);
MUST_USE bool yaml_tree_from_json(const char *text, size_t length, struct yaml_reading *reading, cJSON **root,
                                  struct error *err);

/* Returns the end of the JSON value that begins at `at` or after white space there, and counts its lines. */
const char *json_value_end(const char *at, const char *end, int *lines);
/* Leaves one member for each key, moving the others to `discarded`, and lists the keys in `members` (key -> cJSON *).
 */
MUST_USE bool yaml_settle_repeats(cJSON *mapping, const struct yaml_reading *reading, struct table *members,
                                  cJSON *discarded, struct error *err);
