/* pattern.h: a policy's regular expression: POSIX extended as glibc reads it, plus the \d, \w, \s and (?: that people
 * bring from Go. PCRE2 runs it with no backtracking, in a fixed amount of memory. */
#pragma once

#include "common/error.h"

enum { PATTERN_MAX_BYTES = 512 };

struct pattern;

/* NULL on failure. */
MUST_USE struct pattern *pattern_compile(const char *text, struct error *err);
/* Whether it matches anywhere in `subject`. */
bool pattern_matches(const struct pattern *pattern, const char *subject);
/* The memory that it holds. */
size_t pattern_bytes(const struct pattern *pattern);
/* Takes NULL. */
void pattern_free(struct pattern *pattern);
