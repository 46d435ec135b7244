#include "webhook/decisions/policy/term.h"

#include <time.h>

#include "webhook/decisions/text/words.h"

enum { DAY_SECONDS = 24 * 60 * 60 };

bool term_parse(const char *text, struct term *out) {
    struct span given = span_trim(span_of(text));
    /* The last two are how YAML tools write a date back. */
    const char *const *forms =
        WORDS("%Y-%m-%d", "%Y/%m/%d", "%d %b %Y", "%b %d, %Y", "%Y-%m-%dT00:00:00Z", "%Y-%m-%d 00:00:00");
    for (; *forms; forms++) {
        struct tm day = {0};
        if (strptime(given.at, *forms, &day) != given.at + given.length)
            continue;
        int written = day.tm_mday;
        time_t start = timegm(&day); /* turns 30 February into a day of March */
        if (start < 0 || day.tm_mday != written)
            return false;
        strftime(out->last_day, sizeof out->last_day, "%F", &day);
        out->end = start + DAY_SECONDS;
        return true;
    }
    return false;
}

enum term_state term_state_at(const struct term *term, int64_t now) {
    if (!term->end || now < term->end - (int64_t)TERM_NOTICE_DAYS * DAY_SECONDS)
        return TERM_RUNNING;
    return now < term->end ? TERM_ENDING : TERM_ENDED;
}
