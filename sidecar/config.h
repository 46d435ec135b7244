/* config.h: the sidecar's settings, read and checked. contract/sidecar_settings.h has their keys and limits. */
#pragma once

#include <stdint.h>

#include "common/json.h"
#include "contract/backends.h"
#include "contract/pod.h"
#include "contract/profile_types.h"
#include "contract/schedules.h"
#include "contract/sidecar_settings.h"

/* A string that is not set is "". Times are nanoseconds. */
struct container_config {
    const char *name, *service, *version;
    unsigned types;
    bool launched; /* started through the Go launcher */
    unsigned pprof_port;
};

struct backend_config {
    const struct backend_facts *kind;
    const char *endpoint; /* no slash at its end */
    const char *project, *zone, *ca, *token_file, *folder;
    const char *tenant, *username, *password;
    const cJSON *credentials;    /* or NULL */
    const cJSON *omitted_labels; /* an array of texts, or NULL */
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
    int64_t retry_delay; /* the first ceiling of a poll's backoff; the other delays are shares of it */
    unsigned metrics_port;
    bool job;
    /* It serves one command for a person at a terminal. If that is inside a pod, it is not the pod's sidecar. */
    bool for_podprof_run;
    unsigned run_pid; /* that of `podprof run`, or 0 */
    cJSON *source;    /* holds the strings */
};

/* Also reads the pod's names and the password from the environment. Release `config` even if it fails: it then has
 * defaults in place of the mistakes, and no containers if one of those is wrong. */
MUST_USE bool sidecar_config_parse(const char *json, struct sidecar_config *config, struct error *err);
void sidecar_config_release(struct sidecar_config *config);

/* The endpoint, or the folder. */
const char *backend_config_destination(const struct backend_config *backend);
