/* times.h: reads instants, as nanoseconds since 1970. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "common/options.h"

/* "2026-05-01T12:00:00.5+02:00", or a date, which is its midnight in UTC. */
MUST_USE bool times_parse(const char *text, int64_t *out);
/* "90s", "30m", "12h", "7d", or several of them as in "1h30m". A hundred years is the most. */
MUST_USE bool times_parse_duration(const char *text, int64_t *out);
/* An option's value: as above, or how long ago ("90s", "30m", "12h", "7d"). NULL gives `fallback`. Exits on a mistake.
 */
int64_t times_option(const struct usage *usage, const char *name, const char *text, int64_t fallback);
