/* kind.h: what a version string identifies, judged by its shape. */
#pragma once

#include "webhook/decisions/text/words.h"

enum version_kind { VERSION_RELEASE = 1, VERSION_COMMIT = 2, VERSION_BUILD = 4, VERSION_DIGEST = 8 };
enum { VERSION_ALL_KINDS = 15 };

/* In the order of the bits. */
extern const char *const version_kind_names[];

struct version_shape {
    unsigned kinds;      /* 0 if it is mutable. Seven digits may be a commit or a counter, so there can be two. */
    bool floats;         /* it is mutable by name, like latest or 1.4.x, and not merely for want of a number */
    bool is_dirty;       /* it is mutable because it marks a tree with uncommitted changes */
    struct span release; /* its release number, such as v1.19.0; may be empty */
};

struct version_shape version_classify(const char *version);
/* Whether a run of letters and digits is a commit hash, such as 9f86d08 or g9f86d08. */
bool version_is_hash(struct span word);
