/* outline.h: keeps a review's tree small. A value takes 2 bytes of JSON at least, but 64 and more as a node, so the
 * limit on a body's bytes is not enough. */
#pragma once

#include "common/buffer.h"

/* Two objects as large as etcd stores have about 200,000. */
enum { REVIEW_MAX_VALUES = 500000 };

bool review_has_too_many_values(const char *body, size_t length);
/* Appends the review with all that is nested in its objects left empty. What is asked, where and by whom remains. */
bool review_append_outline(struct buffer *out, const char *body, size_t length);
