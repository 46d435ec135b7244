/* term.h: how long a rule lasts. Times are seconds since 1970. */
#pragma once

#include <stdint.h>

#include "common/error.h"

enum { TERM_NOTICE_DAYS = 14 };

/* {0} never ends. */
struct term {
    char last_day[sizeof "2027-03-31"];
    int64_t end; /* the midnight, UTC, that follows that day */
};

enum term_state {
    TERM_RUNNING,
    TERM_ENDING, /* still in force, with at most TERM_NOTICE_DAYS to go */
    TERM_ENDED,
};

/* Reads a last day, unless its day and month could be taken for each other. */
MUST_USE bool term_parse(const char *text, struct term *out);
enum term_state term_state_at(const struct term *term, int64_t now);
