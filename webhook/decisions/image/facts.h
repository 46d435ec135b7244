/* facts.h: what a registry says of an image, which admission cannot see in a pod. The server looks it up, and the
 * decisions only read it. */
#pragma once

#include <cjson/cJSON.h>
#include <stddef.h>

enum { IMAGE_MAX_PLATFORMS = 16 };

/* The configuration of one Linux platform. Its texts are anyone's: data, never to be expanded or trusted. */
struct image_platform {
    const char *architecture;      /* as in kubernetes.io/arch */
    const cJSON *entrypoint, *cmd; /* arrays of texts, or NULL */
    const char *preload;           /* its LD_PRELOAD, or NULL. No other variable is kept */
};

/* How `missing` begins when a review has waited to its deadline. */
#define IMAGE_CAME_TOO_LATE "the image's registry did not answer in time"

struct image_facts {
    const char *missing; /* a sentence that says why there are no platforms, or NULL */
    size_t platform_count;
    struct image_platform platforms[IMAGE_MAX_PLATFORMS];
};

/* Answers at once for one container of the pod spec `spec`, whose pull secrets are in `namespace`. What it returns
 * lasts until the review has been decided. NULL means that a lookup is under way: if the review's result then
 * `is_waiting`, the server throws it away, and reviews again when every lookup has ended or the deadline has passed.
 * So ask only for what the decision needs, for all of it in one pass, and change nothing lasting after a NULL. */
struct image_source {
    const struct image_facts *(*find)(void *context, const char *namespace, const cJSON *spec, const cJSON *container);
    void *context;
};
