/* image_reference.h: [host[:port]/]path[:tag][@algorithm:hex], by the grammar of distribution/reference. */
#pragma once

#include "webhook/decisions/text/words.h"

/* Pieces of the parsed text; one that is absent is empty. */
struct image_reference {
    struct span host, path, basename, tag, algorithm, hex;
    bool has_valid_name; /* the basename is sound, even if the rest is not */
};

/* Fills `out` even for an invalid reference, such as cart:${TAG}, but then returns false. A bad digest is left out. */
bool image_reference_parse(const char *text, struct image_reference *out);
