/* slices.h: decides when the hooks on pymalloc are in place. It does no I/O and takes no lock.
 *
 * Even an empty hook costs Python several percent. So the app's run is cut into slices, and a coin decides for each
 * whether the hooks are on. If its chance was one in 2^halvings, each byte in it counts 2^halvings times. The chance
 * is fixed before the slice begins, so every object has its fair weight wherever the cuts fall:
 *
 *   cuts     |   |  |    |   | |   |  |      at every eighth call to malloc, each new arena and each timer signal
 *   hooks    ........[on]..........[on]
 *
 * A long slice would make a coarse profile. Where there is a sign of those, or the heap grows, the chance goes up. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum { SLICES_MOST_HALVINGS = 8 };

enum cut { CUT_BY_MALLOC, CUT_BY_ARENA, CUT_BY_TIMER, CUT_BY_SURVIVORS };

struct slices {
    /* The hooks keep these. */
    uint64_t mallocs_left; /* slices_cut is due when this wraps */
    uint32_t samples;
    uint64_t bytes; /* in this slice */

    uint64_t weight; /* of each byte in this slice: 2^halvings, or 0 if the hooks are off */
    unsigned halvings;

    int64_t mallocs_planned, mallocs_since_timer;
    uint32_t live_at_start;
    bool has_timer, began_with_arena, was_in_window;
    uint64_t growth_left; /* bytes that are still to be seen whole, after an arena */
    unsigned heap_limit;  /* on halvings, until... */
    int64_t heap_limit_until, born;
    unsigned window_limit;
    uint64_t calm_bytes; /* since a slice last spoke against raising that */
};
#define SLICES_AT_START ((struct slices){.weight = 1})

struct slice_facts {
    bool is_in_window; /* of `alloc` */
    uint32_t live;     /* samples */
    int64_t now;
    uint64_t random;
};

static inline bool slices_are_out_of_mallocs(const struct slices *slices) {
    return (int64_t)slices->mallocs_left < 0;
}

/* Ends the slice and plans the next. */
void slices_cut(struct slices *slices, enum cut cut, const struct slice_facts *facts);
/* Whether so many of this slice's samples live on that it must end now. That is the one cut which depends on the coin:
 * the rest of such a slice is undercounted, where it could otherwise show as gigabytes that are not there. */
bool slices_are_overweight(const struct slices *slices, uint32_t live);
