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

/* An app's container. */
struct target {
    struct patch *patch;
    const cJSON *container;
    const char *name;
    char path[128];
    struct startup before;
};

void inject_container(const struct injection *injection, const struct container_plan *container);
/* For a pod that is otherwise left as it is: takes out what an image gave that is no longer the container's. */
void inject_take_back_stale(const struct injection *injection);
/* These may shift the init containers, so they come after them. */
void inject_sidecar(const struct injection *injection);
void inject_remove_sidecar(const struct injection *injection);
void inject_volumes(const struct injection *injection);
void inject_pull_secrets(const struct injection *injection);

void inject_command(const struct target *target, const struct launch *launch);
/* `from_image` is the image's LD_PRELOAD, or "". */
void inject_preload(const struct target *target, const char *from_image);
/* A copy of an injected pod may no longer want the agent, and the sidecar would then not publish it. */
void inject_withdraw_preload(const struct target *target);

/* Appends the value of the sidecar's PODPROF_CONFIG. */
void inject_append_config(struct buffer *out, const struct injection *injection, unsigned metrics_port);
/* Gives the last variable of that name this plain value, or adds one. `path` points to the container. */
void inject_variable(struct patch *patch, const char *path, const cJSON *container, const char *name,
                     const char *value);
/* `index` may be PATCH_APPEND. */
void inject_new_variable(struct patch *patch, const char *path, int index, const char *name, const char *value);
void inject_remove_variable(struct patch *patch, const char *path, const cJSON *container, const char *name);
