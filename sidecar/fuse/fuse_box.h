/* fuse_box.h: a fuse for each container. It keeps them on the volume, where no app can reach, logs what befalls them,
 * and withdraws a container's agent when its fuse blows. */
#pragma once

#include "common/json.h"
#include "sidecar/config.h"
#include "sidecar/profiling/ending.h"

struct fuse_box;

/* Keeps `config`. Fails only for want of memory: a fuse that cannot be kept still works while this worker lives. */
MUST_USE struct fuse_box *fuse_box_open(const struct sidecar_config *config, struct error *err);
void fuse_box_close(struct fuse_box *box);

void fuse_box_take(struct fuse_box *box, size_t container, const struct ending *ending);
/* Adds "fuse" to a container's status. */
void fuse_box_describe(const struct fuse_box *box, size_t container, cJSON *status);
