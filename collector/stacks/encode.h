/* encode.h: writes a call tree as stacks.proto describes, with only the frames and terms that it uses. */
#pragma once

#include "collector/stacks/header.h"
#include "collector/stacks/stacks.h"

/* Gives a term's text its id in the store, or 0 if it is to stay with the stacks. `find` may be NULL. */
struct dictionary {
    bool (*find)(void *context, const void *text, size_t length, int64_t *id, struct error *err);
    void *context;
};

struct plain_stacks {
    const struct pprof *header;
    const struct calltree *tree, *folded_selves;
    const struct table *frames; /* the tree's keys; each is some struct frame_line */
    const struct table *terms;  /* each is an int64_t id, or 0 and then the text */
    bool has_peaks;
};

MUST_USE bool encode_stacks(const struct plain_stacks *stacks, struct dictionary dictionary, struct buffer *out,
                            struct error *err);
