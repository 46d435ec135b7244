/* reading.h: what an image's facts say of one container, and whether that holds for the image that the node will run.
 * An answer is NULL, or a sentence that says why nothing is known. */
#pragma once

#include "webhook/decisions/image/facts.h"
#include "webhook/decisions/image/record.h"

enum { IMAGE_MAX_WORDS = 256, IMAGE_WORDS_MAX_BYTES = 8 << 10, IMAGE_PRELOAD_MAX_BYTES = 4 << 10 };

enum image_certainty {
    IMAGE_MAY_DIFFER, /* the node may have another image of that name */
    IMAGE_IS_PULLED,  /* the name may move, but the node asks the registry too */
    IMAGE_IS_PINNED,
};

enum image_certainty image_certainty_of(const cJSON *container);
/* For IMAGE_MAY_DIFFER. */
const char *image_why_uncertain(const cJSON *container);

/* These heed every platform that the pod may land on. `facts` must have some. */

/* Sets the record's parts and words, as containerd and CRI-O put them together. */
const char *image_read_words(const struct image_facts *facts, const cJSON *spec, enum image_parts parts,
                             struct image_record *out);
/* *preload borrows from the facts, and is "" if the image sets none. */
const char *image_read_preload(const struct image_facts *facts, const cJSON *spec, const char **preload);
