/* changes.h: how each function's amount differs between two profiles. No I/O. */
#pragma once

#include "common/pprof/pprof.h"

enum side { SIDE_BASE, SIDE_NEW, SIDE_COUNT };

struct change {
    const char *function;
    double self[SIDE_COUNT], total[SIDE_COUNT];
};

struct changes {
    struct change *items; /* the largest change of self first, then that of total */
    size_t count;
    double all[SIDE_COUNT];
    struct table by_name; /* private */
};

/* Takes profiles merged with amount_only and names_only, and multiplies each one's amounts by its factor. */
MUST_USE bool changes_find(const struct pprof profiles[SIDE_COUNT], const double factors[SIDE_COUNT],
                           struct changes *out, struct error *err);
void changes_release(struct changes *changes);
/* A difference, as a percentage of the base profile's whole amount. */
double changes_percent(const struct changes *changes, const double amounts[SIDE_COUNT]);
