/* problems.h: what stands between a container and a whole profile, as sentences with the cause and the cure. */
#pragma once

#include "common/json.h"

enum { PROBLEMS_KEPT = 16, PROBLEM_MAX_BYTES = 400 };

/* Start from {0}. It keeps the latest, and each for an hour after it was last noted. */
struct problems {
    struct noted_problem {
        char *text;
        int64_t noted;
        bool lasts;
    } items[PROBLEMS_KEPT];
};

PRINTF_LIKE(2) void problems_note(struct problems *problems, const char *format, ...);
/* The same, but only newer ones push it out. */
PRINTF_LIKE(2) void problems_note_for_good(struct problems *problems, const char *format, ...);
void problems_describe(const struct problems *problems, cJSON *array);
void problems_release(struct problems *problems);
