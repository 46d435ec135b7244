/* error.h: carries the cause of a failure up to the one place that reports it. Each call returns false. */
#pragma once

#include <stdbool.h>

#include "common/cleanup.h"

struct error {
    int code;       /* an errno, for programs */
    char text[512]; /* a sentence, for people */
};

PRINTF_LIKE(3) bool error_set(struct error *err, int code, const char *format, ...);
/* Takes the code from errno, and ends the text with its meaning. */
PRINTF_LIKE(2) bool error_errno(struct error *err, const char *format, ...);
/* Puts "context: " before the text. */
PRINTF_LIKE(2) bool error_wrap(struct error *err, const char *format, ...);
bool error_no_memory(struct error *err);
