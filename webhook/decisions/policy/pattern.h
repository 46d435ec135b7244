/* pattern.h: a policy's regular expression: POSIX extended, plus the \d, \w, \s and (?: that people bring from Go. */
#pragma once

#include <regex.h>

#include "common/error.h"

enum {
    PATTERN_MAX_BYTES = 512,
    PATTERN_MAX_EXPANDED = 2000, /* atoms, once each {n,m} is written out, as regcomp does */
};

/* On success the caller calls regfree. */
MUST_USE bool pattern_compile(const char *pattern, regex_t *out, struct error *err);
