/* sampler.h: samples an isolate's allocations for `alloc`, and keeps each in `heap` until its object is collected.
 * All of it runs on the isolate's thread. */
#pragma once

#include <stdbool.h>

#pragma GCC visibility push(hidden)

struct v8_sampler;

bool v8_samplers_prepare(void);
/* Reports why, if it returns NULL. */
struct v8_sampler *v8_sampler_start(void *isolate);
/* Must come before every collection. */
void v8_sampler_before_gc(struct v8_sampler *sampler, bool is_scavenge);
/* Once the isolate has gone. */
void v8_sampler_end(struct v8_sampler *sampler);

#pragma GCC visibility pop
