#include "cli/profiles/changes.h"

#include <math.h>
#include <string.h>

#include "contract/sample_labels.h"

struct tally {
    struct change change;
    uint64_t last_sample; /* so that recursion counts once */
};

static bool add_side(struct changes *out, const struct pprof *profile, enum side side, double factor) {
    for (uint32_t i = 0; i < profile->samples.count; i++) {
        struct pprof_sample sample = pprof_sample(profile, i);
        uint64_t serial = (uint64_t)(side + 1) << 32 | i;
        double amount = (double)sample.values[0] * factor;
        out->all[side] += amount;
        for (size_t depth = 0; depth < sample.depth; depth++) {
            uint32_t function = pprof_location(profile, sample.locations[depth])->lines[0].function;
            const char *name = pprof_text(profile, pprof_function(profile, function)->name);
            if (strcmp(name, FRAME_FOLDED) == 0)
                continue;
            uint32_t id = table_add(&out->by_name, name, strlen(name), NULL);
            if (id == TABLE_NONE)
                return false;
            struct tally *tally = table_value(&out->by_name, id);
            tally->change.self[side] += depth == 0 ? amount : 0;
            tally->change.total[side] += tally->last_sample == serial ? 0 : amount;
            tally->last_sample = serial;
        }
    }
    return true;
}

static int larger_first(const double left[SIDE_COUNT], const double right[SIDE_COUNT]) {
    double first = left[SIDE_NEW] - left[SIDE_BASE], second = right[SIDE_NEW] - right[SIDE_BASE];
    return fabs(first) != fabs(second) ? (fabs(first) > fabs(second) ? -1 : 1) : (first < second) - (first > second);
}

static int compare_changes(const void *left, const void *right) {
    const struct change *first = left, *second = right;
    return larger_first(first->self, second->self) ?: larger_first(first->total, second->total) ?: strcmp(first->function, second->function);
}

bool changes_find(const struct pprof profiles[SIDE_COUNT], const double factors[SIDE_COUNT], struct changes *out,
                  struct error *err) {
    *out = (struct changes){.by_name.value_size = sizeof(struct tally)};
    for (enum side side = 0; side < SIDE_COUNT; side++)
        if (!add_side(out, &profiles[side], side, factors[side]))
            return error_no_memory(err);
    if (!(out->items = calloc(out->by_name.count + 1, sizeof *out->items)))
        return error_no_memory(err);
    for (uint32_t id = 0; id < out->by_name.count; id++) {
        out->items[id] = ((const struct tally *)table_value(&out->by_name, id))->change;
        out->items[id].function = table_key(&out->by_name, id, NULL);
    }
    out->count = out->by_name.count;
    qsort(out->items, out->count, sizeof *out->items, compare_changes);
    return true;
}

void changes_release(struct changes *changes) {
    free(changes->items);
    table_release(&changes->by_name);
}

double changes_percent(const struct changes *changes, const double amounts[SIDE_COUNT]) {
    return 100 * (amounts[SIDE_NEW] - amounts[SIDE_BASE]) / changes->all[SIDE_BASE];
}
