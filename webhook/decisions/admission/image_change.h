/* image_change.h: keeps a pod from running one image's entrypoint or LD_PRELOAD in another image. Mutation tells the
 * launcher of the new ones, as contract/image_record.h describes, and validation refuses what it could not. */
#pragma once

#include "webhook/decisions/image/facts.h"
#include "webhook/decisions/inject/patch.h"
#include "webhook/decisions/text/remarks.h"
#include "webhook/decisions/workload/subject.h"

enum { NEW_IMAGES_MAX_BYTES = 64 << 10 }; /* well within what Linux allows one variable */

/* For an update of a pod. Returns false if a lookup is under way. `images` may be NULL. */
bool image_change_follow(const struct subject *pod, const struct subject *old, const struct image_source *images,
                         struct patch *patch, struct remarks *warnings);
/* Appends the refusal and its cure, if there is one. Returns whether there is. `old` is NULL for a new pod. */
bool image_change_explain_refusal(const struct subject *pod, const struct subject *old, struct buffer *out);
