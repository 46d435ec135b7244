/* node.h: what a cJSON node holds besides its value, when yaml.h has read it. */
#pragma once

#include "common/json.h"

/* Where a node began, from 1. For a member of a mapping it is the line of its key. 0 for NULL. */
static inline int yaml_line(const cJSON *node) {
    return node ? node->valueint : 0;
}

/* A string, number or boolean as it was written, so "1.10" and not 1.1. NULL for anything else. */
static inline const char *yaml_scalar_text(const cJSON *node) {
    return node && !cJSON_IsNull(node) ? node->valuestring : NULL;
}
