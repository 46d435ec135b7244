/* schema.h: checks the nodes of a configuration file. Every error names its line. */
#pragma once

#include "common/yaml/yaml.h"
#include "webhook/decisions/text/file_reader.h"
#include "webhook/decisions/text/words.h"

/* Returns false. */
PRINTF_LIKE(3) bool schema_refuse(const cJSON *node, struct error *err, const char *format, ...);
/* A mapping with no key beyond `keys`. */
MUST_USE bool schema_mapping(const cJSON *node, const char *what, const char *const *keys, struct error *err);
/* A list of scalars. */
MUST_USE bool schema_list(const cJSON *node, struct error *err);
/* The member, or NULL if it is absent or null, as a chart writes what is unset. */
const cJSON *schema_member(const cJSON *mapping, const char *key);

/* These leave *out alone if `node` is NULL. */
MUST_USE bool schema_text(const cJSON *node, const char **out, struct error *err);
MUST_USE bool schema_count(const cJSON *node, unsigned *out, struct error *err);
MUST_USE bool schema_choice(const cJSON *node, const char *const *choices, int *out, struct error *err);
