/* pattern_syntax.h: writes a policy's pattern in PCRE2's syntax. The two dialects give other meanings to the same text,
 * so nothing passes through unread. Only pattern.c uses it. */
#pragma once

#include "common/buffer.h"
#include "common/error.h"

enum { PATTERN_MAX_EXPANDED = 2000 }; /* atoms, once each {n,m} is written out */

MUST_USE bool pattern_translate(const char *pattern, struct buffer *out, struct error *err);
