/* lookups.h: gives reviews the facts of images: from the cache, or from a lookup that all who need it share. Lookups
 * run on the event loop, in turns that no namespace or registry can use up, and may outlive the review that began
 * them. What a pod's own secrets fetched is cached for that namespace and those secrets alone. */
#pragma once

#include "common/kube_api.h"
#include "webhook/decisions/image/facts.h"
#include "webhook/server/images/settings.h"

enum {
    LOOKUP_MAX_SECONDS = 15,   /* with its time in the queue */
    SILENCE_LIFE_SECONDS = 60, /* for so long, no review waits for a registry that has hung */
};

struct image_lookups;

/* One pass of one review, and the context of image_lookups_find. */
struct image_inquiry {
    struct image_lookups *lookups;
    int64_t began; /* when the review arrived: what was fresh then will do */
    bool may_wait;
    uint64_t awaited;   /* set with a NULL answer: the number of a lookup to wait for */
    char namespace[64]; /* likewise: for whom */
    bool lacks_facts;   /* set with an answer that is `missing` */
};

/* Told the number of a lookup that has ended. */
typedef void lookup_ended(void *context, uint64_t number);

/* `api` may be NULL. It and `settings` are borrowed. */
MUST_USE struct image_lookups *image_lookups_new(struct event_base *loop, struct kube_api *api,
                                                 const struct lookup_settings *settings, lookup_ended *ended,
                                                 void *context, struct error *err);
/* Takes NULL. */
void image_lookups_free(struct image_lookups *lookups);

/* The `find` of an image_source. It makes no JSON, so it may run while a review has the arena. */
const struct image_facts *image_lookups_find(void *context, const char *namespace, const cJSON *spec,
                                             const cJSON *container);
void image_lookups_metrics(const struct image_lookups *lookups, struct buffer *out);
