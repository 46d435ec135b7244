/* sampler.h: takes the CPU samples of one window. */
#pragma once

#include "agent/launcher/app.h"

/* Returns once `is_open` has been false and no thread is traced. SIGCHLD must be blocked. */
void sampler_run(struct app *app, bool (*is_open)(void *context), void *context);
/* Explains in `status` that tracing failed with this errno. */
void sampler_report_refusal(const struct app *app, int failure);
