/* heap.h: decides when a Go program's heap sampler is on, and when its samples are read. */
#pragma once

#include "agent/launcher/go/layout.h"

/* For a new program or a new segment, once its runtime has started. */
void go_heap_start(struct app *app, const struct go_variables *variables, const struct go_layout *layout);
/* Switches the sampler on or off, if that has not been done for these types. */
void go_heap_allow(const struct app *app, unsigned allowed);
/* Does what is due, and returns the nanoseconds until more is. `is_asked` says that a window has opened or closed. */
int64_t go_heap_attend(struct app *app, unsigned allowed, unsigned open, bool is_asked);
