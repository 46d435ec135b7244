/* sidecar_settings.h: the keys of the JSON object in PODPROF_CONFIG. The webhook and `podprof run` write it, the
 * sidecar reads it, and docs/sidecar.md says what each key means. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "contract/phrase.h"

enum setting_id {
    SETTING_CONTAINERS,
    SETTING_CONTAINER_NAME,
    SETTING_CONTAINER_SERVICE,
    SETTING_CONTAINER_VERSION,
    SETTING_CONTAINER_TYPES,
    SETTING_CONTAINER_RUNTIME,
    SETTING_CONTAINER_PPROF_PORT,

    SETTING_BACKEND,
    SETTING_BACKEND_KIND,
    SETTING_BACKEND_ENDPOINT,
    SETTING_BACKEND_PROJECT,
    SETTING_BACKEND_ZONE,
    SETTING_BACKEND_CA,
    SETTING_BACKEND_TOKEN_FILE,
    SETTING_BACKEND_CREDENTIALS,
    SETTING_BACKEND_TENANT,
    SETTING_BACKEND_USERNAME,
    SETTING_BACKEND_OMITTED_LABELS,
    SETTING_BACKEND_FOLDER,

    SETTING_SCHEDULE,
    SETTING_SCHEDULE_KIND,
    SETTING_SCHEDULE_INTERVAL,
    SETTING_SCHEDULE_WINDOW,

    SETTING_JOB,
    SETTING_MEMORY_LIMIT,
    SETTING_QUEUE_BYTES,
    SETTING_RETRY_DELAY,
    SETTING_METRICS_PORT,
    SETTING_VOLUME,
    SETTING_ANNOTATIONS_FILE,
    SETTING_FOR_PODPROF_RUN,
    SETTING_RUN_PID,
    SETTING_COUNT
};

enum setting_type { SETTING_IS_TEXT, SETTING_IS_NUMBER, SETTING_IS_FLAG, SETTING_IS_LIST, SETTING_IS_OBJECT };

enum { SETTING_MAX_NAME_BYTES = 63, SETTING_MAX_SERVICE_BYTES = 255 };

/* The values of a container's `runtime`. */
#define SETTING_RUNTIME_PRELOADED "auto"
#define SETTING_RUNTIME_LAUNCHED "go"

/* A secret, so it comes from the environment and not from the object. */
#define BACKEND_PASSWORD_VARIABLE "PODPROF_BACKEND_PASSWORD"

struct setting_facts {
    const char *key;
    enum setting_type type;
    bool per_pod; /* the webhook writes it for each pod, so the chart's settings cannot pass it through */
    const struct setting_facts *section; /* the object, or list of objects, that holds it; NULL at the top */
    double least,
        most;         /* bounds of a number, or of the length of a text or a list; for a text, a `most` of 0 is none */
    name_at *choices; /* all that a text may be, or NULL */
    /* NULL and 0 where there is none, or where it follows from other settings. */
    const char *default_text;
    double default_number;
};

extern const struct setting_facts sidecar_settings[SETTING_COUNT];

static inline const char *setting_key(enum setting_id id) {
    return sidecar_settings[id].key;
}

/* `key` is one at the top of the object. */
bool setting_is_per_pod(const char *key);
