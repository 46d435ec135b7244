/* observer.h: has V8 call us for a sample of an isolate's allocations.
 *
 * V8's sampling heap profiler is the only public way to an allocation observer. As it stands it will not do: it gives
 * either live or all objects but not both, stalls the isolate to hand them over, makes Array.shift copy the array, and
 * shuts out the app's own use of it. So we start it, take its observer for our own, and make V8 forget the rest. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#pragma GCC visibility push(hidden)

/* As V8's AllocationObserver has them. */
struct v8_observer_methods {
    void (*destructors[2])(void *observer);
    /* `object` is the place of the one being allocated, which holds a filler for now. No collection may start. */
    void (*step)(void *observer, int bytes_since, uintptr_t object, size_t size);
    intptr_t (*bytes_to_next_step)(void *observer);
};

bool v8_observers_prepare(void);
/* Returns something to free once the isolate has gone; or NULL, with the isolate as it was. */
void *v8_observer_install(void *isolate, const struct v8_observer_methods *methods);
void v8_observer_free(void *installed);

#pragma GCC visibility pop
