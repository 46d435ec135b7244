/* account.h: tells of a fuse, with what a bug report needs. */
#pragma once

#include "common/json.h"
#include "sidecar/fuse/fuse.h"

/* What the deaths happened under. */
struct fuse_setting {
    char version[32], agent_build_id[65], kernel[65], architecture[65];
};

/* Appends the cause and the cure. Nothing, if the fuse is intact and has no strike. */
void account_in_words(const struct fuse *fuse, const struct fuse_setting *setting, struct buffer *out);
/* Fills the object that `status` calls "fuse". */
void account_in_json(const struct fuse *fuse, const struct fuse_setting *setting, cJSON *object);
