/* duration.h: reads a length of time as servers write it. */
#pragma once

#include <stdint.h>

/* Reads the start of "0.500s" or Go's "1h2m3.5s", as nanoseconds of at most a day. 0 if it is neither. */
int64_t duration_read(const char *text);
