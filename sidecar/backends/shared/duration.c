#include "sidecar/backends/shared/duration.h"

#include <ctype.h>
#include <string.h>
#include <sys/param.h>

#include "common/cleanup.h"

enum { DAY_SECONDS = 86400 };

/* "ms" stands before "m", which would match it too. */
static const struct unit {
    const char *suffix;
    double seconds;
} units[] = {{"ms", 1e-3}, {"us", 1e-6}, {"µs", 1e-6}, {"ns", 1e-9}, {"h", 3600}, {"m", 60}, {"s", 1}};

static const struct unit *unit_at(const char *text) {
    for (size_t i = 0; i < COUNT_OF(units); i++)
        if (strncmp(text, units[i].suffix, strlen(units[i].suffix)) == 0)
            return &units[i];
    return NULL;
}

int64_t duration_read(const char *text) {
    double seconds = 0;
    while (isdigit((unsigned char)*text)) {
        char *end = NULL;
        double amount = strtod(text, &end);
        const struct unit *unit = unit_at(end);
        if (!unit)
            return 0;
        seconds += amount * unit->seconds;
        text = end + strlen(unit->suffix);
    }
    return (int64_t)(MIN(seconds, DAY_SECONDS) * 1e9 + 0.5);
}
