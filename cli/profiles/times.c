#include "cli/profiles/times.h"

#include <string.h>
#include <sys/param.h>

#include "common/clock.h"

#define DIGITS "0123456789"

bool times_parse(const char *text, int64_t *out) {
    struct tm parts = {0};
    int64_t fraction = 0;
    const char *rest = strptime(text, "%Y-%m-%d", &parts);
    if (rest && *rest) {
        rest = strptime(rest, "T%H:%M:%S", &parts);
        if (rest && *rest == '.')
            for (int64_t place = SECOND / 10; *++rest && strchr(DIGITS, *rest); place /= 10)
                fraction += (*rest - '0') * place;
        rest = rest ? strptime(rest, "%z", &parts) : NULL;
    }
    /* timegm would take 31 February for a day in March. */
    struct tm date = {.tm_year = parts.tm_year, .tm_mon = parts.tm_mon, .tm_mday = parts.tm_mday};
    bool is_day = timegm(&date) != -1 && date.tm_mday == parts.tm_mday;
    int64_t offset = parts.tm_gmtoff, seconds = timegm(&parts) - offset;
    if (!rest || *rest || !is_day || seconds < 0 || seconds >= INT64_MAX / SECOND)
        return false;
    *out = seconds * SECOND + fraction;
    return true;
}

bool times_parse_duration(const char *text, int64_t *out) {
    static const char units[] = "smhd";
    static const int64_t unit_seconds[] = {1, 60, 3600, 86400};
    const int64_t most = INT64_C(36500) * 86400;
    int64_t seconds = 0;
    do {
        size_t digits = strspn(text, DIGITS);
        if (!digits || digits > 9 || !text[digits] || !strchr(units, text[digits]))
            return false;
        seconds = MIN(seconds + strtoll(text, NULL, 10) * unit_seconds[strchr(units, text[digits]) - units], most);
        text += digits + 1;
    } while (*text);
    *out = seconds * SECOND;
    return true;
}

int64_t times_option(const struct usage *usage, const char *name, const char *text, int64_t fallback) {
    if (!text)
        return fallback;
    int64_t ago;
    if (times_parse_duration(text, &ago))
        return MAX(clock_calendar() - ago, 0);
    int64_t instant;
    if (!times_parse(text, &instant))
        options_refuse(usage,
                       "--%s needs a time ago (30m, 12h, 7d), a date (2026-05-01) or an RFC 3339 time, not \"%s\"",
                       name, text);
    return instant;
}
