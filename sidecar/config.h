/* config.h: the sidecar's settings, from the JSON object in PODPROF_CONFIG. docs/sidecar.md lists the keys. */
#pragma once

#include <stdint.h>

#include "common/json.h"
#include "contract/profile_types.h"

#define VOLUME_IN_POD "/podprof"

enum {
    CONFIG_MAX_CONTAINERS = 64,
    CONFIG_MAX_NAME_BYTES = 63,
    CONFIG_MAX_SERVICE_BYTES = 255,
    CONFIG_MAX_LABEL_BYTES = 512,
};

enum backend_kind { BACKEND_COLLECTOR, BACKEND_GOOGLE, BACKEND_PYROSCOPE, BACKEND_FILES };
enum schedule_kind { SCHEDULE_SERVER, SCHEDULE_LOCAL, SCHEDULE_WHOLE_RUN };

/* A string that is not set is "". Times are nanoseconds. */
struct container_config {
    const char *name, *service, *version;
    unsigned types;
    bool launched; /* runtime: go */
    unsigned pprof_port;
};

struct backend_config {
    enum backend_kind kind;
    const char *endpoint; /* no slash at its end */
    const char *project, *zone, *ca, *token_file, *folder;
    const char *tenant, *username, *password; /* Pyroscope's */
    const cJSON *credentials;                 /* or NULL */
};

struct schedule_config {
    enum schedule_kind kind;
    int64_t interval, window;
};

struct sidecar_config {
    struct container_config *containers;
    size_t container_count;
    struct backend_config backend;
    struct schedule_config schedule;
    const char *volume, *annotations_file;
    const char *pod, *namespace, *node;
    size_t memory_limit; /* the container's; 0 is none */
    size_t queue_bytes;
    int64_t retry_delay; /* the first ceiling of the backoff */
    unsigned metrics_port;
    bool job, plain_log;
    cJSON *source; /* holds the strings */
};

/* Also reads POD_NAME, POD_NAMESPACE, NODE_NAME and PODPROF_BACKEND_PASSWORD. Release `config` even if it fails:
 * it then has defaults in place of the mistakes, and no containers if one of those is wrong. */
MUST_USE bool sidecar_config_parse(const char *json, struct sidecar_config *config, struct error *err);
void sidecar_config_release(struct sidecar_config *config);

const char *backend_kind_name(enum backend_kind kind);
const char *schedule_kind_name(enum schedule_kind kind);
