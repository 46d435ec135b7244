/* sampler.h: takes the CPU samples of one window. */
#pragma once

#include "agent/launcher/app.h"

/* Returns once `is_open` has been false. SIGCHLD must be blocked. */
void sampler_run(struct app *app, bool (*is_open)(void));
/* Between windows, in place of any sleep: waits a moment for a thread that is still traced, as remainder.h describes.
 * False if there is none. */
bool sampler_tend(void);
/* In a new helper, which has its parent's. */
void sampler_forget(void);
/* Explains in `status` that tracing failed with this errno. */
void sampler_report_refusal(const struct app *app, int failure);
