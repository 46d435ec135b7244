/* sampler.h: stops the app's threads, for the CPU samples of one window or for their stacks just now. */
#pragma once

#include "agent/launcher/snapshot.h"

/* Returns once `is_open` has been false. It calls `after_tick` when a tick's threads run again, or should. SIGCHLD must
 * be blocked. */
void sampler_run(struct app *app, bool (*is_open)(void), void (*after_tick)(void));
/* Stops these threads together, between tracer_begin and tracer_end. `took` gets the index and the snapshot of each
 * that stops in time, once it runs again. */
typedef void snapshot_taker(struct app *app, size_t index, const struct snapshot *snapshot);
void sampler_catch(struct app *app, const pid_t *threads, size_t count, snapshot_taker *took);
/* During other work: resumes any thread that has stopped late. It costs nothing if none is awaited. */
void sampler_let_go(void);
/* Between windows, in place of any sleep: waits a moment for a thread that is still traced, as in remainder.h.
 * False if there is none. */
bool sampler_tend(void);
/* In a new helper, which has its parent's. */
void sampler_forget(void);
/* Explains in `status` that tracing failed with this errno. */
void sampler_report_refusal(const struct app *app, int failure);
