/* log.h: one line on stderr for each event: JSON for servers, plain words for a terminal. */
#pragma once

#include "common/cleanup.h"

enum log_level { LOG_LEVEL_INFO, LOG_LEVEL_WARNING, LOG_LEVEL_ERROR };

/* Switches from JSON to "PREFIX: message", leaving out what is below `least`. Keeps the pointer. */
void log_plainly(const char *prefix, enum log_level least);
/* `fields` is NULL, or names and values in turn with a NULL after them. */
PRINTF_LIKE(3) void log_line(enum log_level level, const char *const *fields, const char *format, ...);

#define LOG_FIELDS(...) ((const char *const[]){__VA_ARGS__, NULL})
#define log_info(...) log_line(LOG_LEVEL_INFO, NULL, __VA_ARGS__)
#define log_warning(...) log_line(LOG_LEVEL_WARNING, NULL, __VA_ARGS__)
#define log_error(...) log_line(LOG_LEVEL_ERROR, NULL, __VA_ARGS__)
