/* header.h: what the profiles in a sum say besides their samples: columns, period, main program and comments. */
#pragma once

#include "collector/stacks/stacks.pb-c.h"
#include "common/pprof/pprof.h"

/* Start from {.comment_room = BYTES}. */
struct header {
    struct pprof profile; /* has no samples */
    size_t comment_room;
};

void header_release(struct header *header);
/* The first one sets the columns. Should another's differ, only the amount is left, since that is all they share. */
void header_add(struct header *header, const Kept__Header *from);
/* Whether the amount's unit is that of those before it. */
bool header_has_same_unit(const struct header *header, const Kept__Header *other);
/* Of the amount; "" while there is none. */
const char *header_unit(const struct header *header);

/* A profile's header as the store keeps it, with a time's amount in nanoseconds. It borrows the profile's texts. */
struct header_view {
    Kept__Header kept;
    char *columns[2 * PPROF_MAX_COLUMNS];
};
MUST_USE bool header_view_open(struct header_view *view, const struct pprof *profile);
void header_view_close(struct header_view *view);
