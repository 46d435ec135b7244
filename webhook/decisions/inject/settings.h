/* settings.h: the settings file, which says what the sidecar looks like. docs/annotations.md describes its keys. */
#pragma once

#include <stdint.h>

#include "common/json.h"
#include "webhook/decisions/text/file_reader.h"

#define DEFAULT_IMAGE "podprof:" PODPROF_VERSION /* as in the chart */

enum { SETTINGS_CA_MAX_BYTES = 64 * 1024, SETTINGS_CONFIG_MAX_BYTES = 80 * 1024 };

enum resource { RESOURCE_CPU, RESOURCE_MEMORY, RESOURCE_COUNT };
extern const char *const resource_names[];

/* In thousandths of a core or a byte; 0 is unset. */
struct resources {
    int64_t requests[RESOURCE_COUNT], limits[RESOURCE_COUNT];
};

struct settings {
    bool enabled;
    const char *image, *pull_policy, *token_audience, *ca_file; /* "" if unset */
    const cJSON *env, *pull_secrets, *architectures;            /* lists, or NULL */
    const cJSON *profiled_classes, *skipped_classes;            /* lists of globs for runtime classes, or NULL */
    struct resources resources, guaranteed;
    unsigned metrics_port;
    struct buffer env_json; /* the items of `env` as JSON, each ending in a NUL */
    struct buffer config;   /* the members of PODPROF_CONFIG that every pod shares, each after a comma */
    cJSON *source;          /* holds the strings */
};

/* A NULL path gives the defaults. Keeps the pointer `image`. Also reads the CA file that the settings name. */
MUST_USE struct settings *settings_load(const char *path, const char *image, file_reader *read_file, struct error *err);
/* Reads no file, so the CA is left out. */
MUST_USE struct settings *settings_parse(const char *text, size_t length, const char *image, struct error *err);
void settings_free(struct settings *settings);
void release_settings(struct settings **settings);
