/* steps.h: the parts of an injection. Each adds only what the pod lacks, so a second pass changes nothing. */
#pragma once

#include "webhook/decisions/inject/patch.h"
#include "webhook/decisions/inject/plan.h"

struct injection {
    const struct subject *subject;
    const struct settings *settings;
    const struct plan *plan;
    struct patch *patch;
    char spec_path[64];
};

void inject_container(const struct injection *injection, const struct container_plan *container);
/* These may shift the init containers, so they come after them. */
void inject_sidecar(const struct injection *injection);
void inject_remove_sidecar(const struct injection *injection);
void inject_volumes(const struct injection *injection);
void inject_pull_secrets(const struct injection *injection);

/* Appends the value of the sidecar's PODPROF_CONFIG. */
void inject_append_config(struct buffer *out, const struct injection *injection, unsigned metrics_port);
/* Gives the last variable of that name this plain value, or adds one. `path` points to the container. */
void inject_variable(struct patch *patch, const char *path, const cJSON *container, const char *name,
                     const char *value);
