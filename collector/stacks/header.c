#include "collector/stacks/header.h"

#include <string.h>

void header_release(struct header *header) {
    pprof_release(&header->profile);
}

const char *header_unit(const struct header *header) {
    const struct pprof *profile = &header->profile;
    return profile->column_count ? pprof_text(profile, profile->columns[profile->column_count - 1].unit) : "";
}

bool header_has_same_unit(const struct header *header, const Kept__Header *other) {
    return !header->profile.column_count || strcmp(header_unit(header), other->columns[other->n_columns - 1]) == 0;
}

/* Units are compared and names are not, as in pprof_merge. */
static bool has_same_columns(const struct pprof *profile, const Kept__Header *other) {
    bool is_same = 2 * profile->column_count == other->n_columns;
    for (size_t i = 0; is_same && i < profile->column_count; i++)
        is_same = strcmp(pprof_text(profile, profile->columns[i].unit), other->columns[2 * i + 1]) == 0;
    return is_same;
}

static void adopt(struct pprof *profile, const Kept__Header *from) {
    for (size_t i = 0; i < from->n_columns; i += 2)
        pprof_add_column(profile, from->columns[i], from->columns[i + 1]);
    pprof_set_period(profile, from->period_type, from->period_unit, from->period);
    if (*from->program || *from->build_id) {
        struct pprof_mapping program = {.limit = INT64_MAX, .has = PPROF_HAS_FUNCTIONS};
        program.file = pprof_string(profile, from->program);
        program.build_id = pprof_string(profile, from->build_id);
        pprof_add_mapping(profile, program);
    }
}

static void keep_amount(struct pprof *profile) {
    profile->columns[0] = profile->columns[profile->column_count - 1];
    profile->column_count = 1;
    profile->samples.value_size = sizeof(int64_t);
}

void header_add(struct header *header, const Kept__Header *from) {
    struct pprof *profile = &header->profile;
    if (!profile->column_count)
        adopt(profile, from);
    else if (!has_same_columns(profile, from))
        keep_amount(profile);
    for (size_t i = 0; i < from->n_comments; i++) {
        size_t length = strlen(from->comments[i]), before = profile->comments.count;
        if (length <= header->comment_room)
            pprof_add_comment(profile, from->comments[i]);
        if (profile->comments.count > before)
            header->comment_room -= length;
    }
}

/* protobuf-c's fields are not const. */
static char *lend(const struct pprof *profile, uint32_t string) {
    return (char *)pprof_text(profile, string);
}

bool header_view_open(struct header_view *view, const struct pprof *profile) {
    Kept__Header *kept = &view->kept;
    kept__header__init(kept);
    kept->columns = view->columns;
    for (size_t i = 0; i < profile->column_count; i++) {
        char *unit = lend(profile, profile->columns[i].unit);
        bool is_timed_amount = i + 1 == profile->column_count && pprof_unit_nanoseconds(unit, strlen(unit));
        kept->columns[kept->n_columns++] = lend(profile, profile->columns[i].type);
        kept->columns[kept->n_columns++] = is_timed_amount ? "nanoseconds" : unit;
    }
    kept->period_type = lend(profile, profile->period_type.type);
    kept->period_unit = lend(profile, profile->period_type.unit);
    kept->period = profile->period;
    if (profile->mappings.count) {
        kept->program = lend(profile, pprof_mapping(profile, 1)->file);
        kept->build_id = lend(profile, pprof_mapping(profile, 1)->build_id);
    }
    if (profile->failed || !(kept->comments = calloc(profile->comments.count + 1, sizeof *kept->comments)))
        return false;
    for (; kept->n_comments < profile->comments.count; kept->n_comments++)
        kept->comments[kept->n_comments] = (char *)pprof_comment(profile, (uint32_t)kept->n_comments);
    return true;
}

void header_view_close(struct header_view *view) {
    free(view->kept.comments);
}
