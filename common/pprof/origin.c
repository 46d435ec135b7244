#include "common/pprof/origin.h"

#include <string.h>

/* A comment is a count between two fixed texts. */
struct form {
    const char *before, *after;
};
static const struct form merged_form = {"podprof merged ", " of "}; /* then the count that matched */
static const struct form averaged_form = {"podprof averaged ", " of "};
static const struct form untimed_form = {"podprof left out ", " with no duration"};
static const struct form unusable_form = {"podprof left out ", " that could not be read or had other units"};

static void write_count(struct pprof *profile, struct form form, size_t count, const char *rest) {
    char comment[128];
    snprintf(comment, sizeof comment, "%s%zu%s%s", form.before, count, form.after, rest);
    pprof_add_comment(profile, comment);
}

/* Returns the rest of the comment; or NULL, leaving `count` alone, if it has another form. */
static const char *read_count(const char *comment, struct form form, size_t *count) {
    if (strncmp(comment, form.before, strlen(form.before)) != 0)
        return NULL;
    char *end;
    size_t number = strtoul(comment + strlen(form.before), &end, 10);
    if (number == 0 || strncmp(end, form.after, strlen(form.after)) != 0)
        return NULL;
    *count = number;
    return end + strlen(form.after);
}

void pprof_origin_write(struct pprof *profile, const struct pprof_origin *origin) {
    char matched[32];
    snprintf(matched, sizeof matched, "%zu profiles", origin->matched);
    write_count(profile, origin->is_average ? averaged_form : merged_form, origin->merged, matched);
    if (origin->untimed)
        write_count(profile, untimed_form, origin->untimed, "");
    if (origin->unusable)
        write_count(profile, unusable_form, origin->unusable, "");
}

struct pprof_origin pprof_origin_read(const struct pprof *profile) {
    struct pprof_origin origin = {.merged = 1, .matched = 1};
    for (uint32_t i = 0; i < profile->comments.count; i++) {
        const char *comment = pprof_comment(profile, i);
        const char *matched = read_count(comment, merged_form, &origin.merged);
        origin.is_merged |= matched != NULL;
        origin.is_whole_job |= strcmp(comment, PPROF_WHOLE_JOB) == 0;
        if (matched)
            origin.matched = strtoul(matched, NULL, 10);
        read_count(comment, untimed_form, &origin.untimed);
        read_count(comment, unusable_form, &origin.unusable);
    }
    return origin;
}
