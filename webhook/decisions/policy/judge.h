/* judge.h: decides one container's service and version under the policy. */
#pragma once

#include "webhook/decisions/policy/judgement.h"

/* An annotation's value, and its line in a file. */
struct written {
    const char *text; /* NULL if it is not set */
    int line;
};

void judge_container(struct judge *judge, const cJSON *container, struct written service, struct written version,
                     struct judgement *out);

/* What a profiler that podprof does not set up says of itself. It cannot be repaired, only judged. */
struct declaration {
    const char *origin;            /* "GITLAB_CONTINUOUS_PROFILING" */
    const char *service, *version; /* "" if it gives none */
    bool is_hidden;                /* the version comes from a ConfigMap, a Secret or the image */
    int line;
};
void judge_declaration(struct judge *judge, const cJSON *container, const struct declaration *declaration,
                       struct judgement *out);

/* The line of a container's image, else of the container. */
int image_line(const cJSON *container);
