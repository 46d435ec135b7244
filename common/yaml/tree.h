/* tree.h: builds the tree of one document. Only yaml.c uses it. */
#pragma once

#include "common/yaml/node.h"

enum {
    YAML_MAX_DEPTH = JSON_MAX_DEPTH,
    YAML_MAX_ALIAS_BYTES = 32 * 1024 * 1024, /* the memory that aliases and merge keys may expand to, in one file */
};

/* What lasts from one document of a file to the next. */
struct yaml_reading {
    int line; /* where the document begins */
    size_t alias_bytes;
    bool refuses_repeated_keys;
};

/* *root is NULL if the text holds no document. */
MUST_USE bool yaml_tree_from_yaml(const char *text, size_t length, struct yaml_reading *reading, cJSON **root,
                                  struct error *err);
MUST_USE bool yaml_tree_from_json(const char *text, size_t length, struct yaml_reading *reading, cJSON **root,
                                  struct error *err);
