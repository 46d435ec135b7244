/* survey.h: `wall` and `contention`, from looks at a Go program's goroutines. A look has a fixed cost. If that does not
 * cover them all, it takes a share of them, and each weighs that much more. */
#pragma once

#include "agent/launcher/go/layout.h"

#define SURVEY_TYPES (PROFILE_BIT(PROFILE_WALL) | PROFILE_BIT(PROFILE_CONTENTION))

/* At the start of a window. */
void survey_begin(const struct app *app, const struct go_layout *layout);
/* Adds to the batch what the goroutines are doing, as if for that many nanoseconds. */
void survey_look(struct app *app, const struct go_layout *layout, unsigned types, int64_t elapsed);
