#include "sidecar/profiling/problems.h"

#include <stdarg.h>
#include <string.h>

#include "common/clock.h"
#include "common/utf8.h"

#define KEPT_FOR (3600 * SECOND)

__attribute__((format(printf, 3, 0))) static void note(struct problems *problems, bool lasts, const char *format,
                                                       va_list args) {
    char text[PROBLEM_MAX_BYTES];
    vsnprintf(text, sizeof text, format, args);
    utf8_mend(text, strlen(text));

    struct noted_problem *place = problems->items;
    for (struct noted_problem *each = problems->items; each < problems->items + PROBLEMS_KEPT; each++) {
        if (each->text && strcmp(each->text, text) == 0) {
            each->noted = clock_steady();
            return;
        }
        place = each->noted < place->noted ? each : place;
    }
    free(place->text);
    *place = (struct noted_problem){strdup(text), clock_steady(), lasts};
}

void problems_note(struct problems *problems, const char *format, ...) {
    va_list args;
    va_start(args, format);
    note(problems, false, format, args);
    va_end(args);
}

void problems_note_for_good(struct problems *problems, const char *format, ...) {
    va_list args;
    va_start(args, format);
    note(problems, true, format, args);
    va_end(args);
}

void problems_describe(const struct problems *problems, cJSON *array) {
    for (const struct noted_problem *each = problems->items; each < problems->items + PROBLEMS_KEPT; each++)
        if (each->text && (each->lasts || clock_steady() - each->noted < KEPT_FOR))
            cJSON_AddItemToArray(array, cJSON_CreateString(each->text));
}

void problems_release(struct problems *problems) {
    for (size_t i = 0; i < PROBLEMS_KEPT; i++)
        free(problems->items[i].text);
    *problems = (struct problems){0};
}
