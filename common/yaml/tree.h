/* tree.h: builds the tree of one document. Only common/yaml/yaml.c uses it. */
#pragma once

#include "common/yaml/yaml.h"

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
