/* roll_call.h: `threads`, which for Go is every goroutine's stack. */
#pragma once

#include "agent/launcher/go/layout.h"

void roll_call_take(struct app *app, const struct go_layout *layout);
