/* heap_switch.h: switches the Go runtime's heap sampler on. The linker leaves it off where the program has no way to
 * read the samples. This is the only write that podprof makes to an app's memory from outside. */
#pragma once

#include "agent/launcher/go/layout.h"

/* Start from {0}. */
struct heap_switch {
    uint64_t rate_at;    /* in the process */
    bool is_ours;        /* the linker left it off, and the app has no say */
    const char *why_off; /* for when the rate is 0 and the switch is not ours */
};

void heap_switch_examine(struct heap_switch *heap_switch, const struct app *app, const struct go_variables *variables,
                         const struct go_layout *layout);
/* Does nothing unless the switch is ours. */
void heap_switch_set(struct heap_switch *heap_switch, const struct app *app, bool on);
