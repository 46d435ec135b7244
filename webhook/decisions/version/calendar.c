#include "webhook/decisions/version/calendar.h"

#include <ctype.h>
#include <stdbool.h>
#include <string.h>

static size_t count_digits(const char *text) {
    size_t count = 0;
    while (isdigit((unsigned char)text[count]))
        count++;
    return count;
}

/* Steps over `digits` digits if their value is in range. */
static bool take_number(const char **at, size_t digits, int least, int most) {
    int value = 0;
    for (size_t i = 0; i < digits; i++) {
        if (!isdigit((unsigned char)(*at)[i]))
            return false;
        value = value * 10 + (*at)[i] - '0';
    }
    if (value < least || value > most)
        return false;
    *at += digits;
    return true;
}

/* Steps over one of `marks`, and returns it. */
static char take_mark(const char **at, const char *marks) {
    char mark = **at;
    if (!mark || !strchr(marks, mark))
        return '\0';
    (*at)++;
    return mark;
}

size_t calendar_match_date(const char *text) {
    const char *at = text;
    if (!take_number(&at, 4, 1990, 2099))
        return 0;
    char mark = take_mark(&at, "-_./");
    bool is_date = take_number(&at, 2, 1, 12) && take_mark(&at, "-_./") == mark && take_number(&at, 2, 1, 31);
    return is_date && !(mark && isdigit((unsigned char)*at)) ? (size_t)(at - text) : 0;
}

/* Steps over .123, then Z, +05:30 or -UTC. */
static const char *skip_fraction_and_zone(const char *at) {
    if (*at == '.' && count_digits(at + 1)) {
        const char *after = at + 1 + count_digits(at + 1);
        if (!isalpha((unsigned char)*after) || toupper((unsigned char)*after) == 'Z')
            at = after;
    }
    if (take_mark(&at, "Zz"))
        return at;
    const char *zone = at;
    if (take_mark(&zone, "+-") && take_number(&zone, 2, 0, 14)) {
        take_mark(&zone, ":");
        if (take_number(&zone, 2, 0, 45) && !isalnum((unsigned char)*zone))
            return zone;
    }
    zone = at;
    take_mark(&zone, " _-");
    return strncasecmp(zone, "UTC", 3) == 0 || strncasecmp(zone, "GMT", 3) == 0 ? zone + 3 : at;
}

/* Returns the end of HH:MM[:SS], with any one of `marks` or none between the parts; NULL if there is none. */
static const char *skip_time_of_day(const char *at, const char *marks, bool needs_seconds) {
    if (!take_number(&at, 2, 0, 23))
        return NULL;
    char mark = take_mark(&at, marks);
    if (!take_number(&at, 2, 0, 59))
        return NULL;
    const char *seconds = at;
    if (take_mark(&seconds, marks) == mark && take_number(&seconds, 2, 0, 60)) {
        size_t fraction = count_digits(seconds); /* milli-, micro- or nanoseconds may follow with no point */
        at = fraction % 3 == 0 ? seconds + fraction : seconds;
    } else if (needs_seconds) {
        return NULL;
    }
    at = skip_fraction_and_zone(at);
    return isalnum((unsigned char)*at) ? NULL : at;
}

static const char *skip_unix_time(const char *text) {
    size_t digits = count_digits(text);
    const char *leading = text;
    bool has_unit = digits == 10 || digits == 13 || digits == 16 || digits == 19;
    if (!has_unit || !take_number(&leading, 2, 10, 22) || isalpha((unsigned char)text[digits])) /* 2001 to 2042 */
        return NULL;
    const char *end = text + digits;
    size_t fraction = *end == '.' ? count_digits(end + 1) : 0;
    bool has_fraction = fraction >= 3 && !isalpha((unsigned char)end[1 + fraction]);
    return has_fraction ? end + 1 + fraction : end;
}

size_t calendar_match_time(const char *text) {
    if (!isdigit((unsigned char)*text))
        return 0;
    const char *end = NULL, *at = text + calendar_match_date(text);
    if (at > text) {
        /* 20261225.1015 is as likely the day's 1015th build. */
        bool may_be_counter = take_mark(&at, "Tt _-.+") == '.' && count_digits(at) == 4;
        end = skip_time_of_day(at, ":-._h", may_be_counter);
    } else if (count_digits(text) == 2 && text[2] == ':') {
        end = skip_time_of_day(text, ":", false);
    }
    end = end ?: skip_unix_time(text);
    return end ? (size_t)(end - text) : 0;
}
