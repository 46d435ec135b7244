/* sampler.h: samples an isolate's allocations for `alloc`, and keeps each in `heap` until its object is collected.
 * All of it runs on the isolate's thread. */
#pragma once

#include "agent/core/thread.h"

#pragma GCC visibility push(hidden)

/* `current_isolate` is V8's function for the isolate that the caller is in. */
bool v8_samplers_prepare(void *(*current_isolate)(void));
/* Reports why, if it fails. The other two do nothing for a thread that has no sampler. */
void v8_sampler_start(struct thread *thread, void *isolate);
/* Must come before every collection. */
void v8_sampler_before_gc(struct thread *thread, bool is_scavenge);
/* Once the isolate has gone. */
void v8_sampler_end(struct thread *thread);

#pragma GCC visibility pop
