/* isolate.h: what the agent knows of the V8 instance on a thread: Node's main one, or a worker's. */
#pragma once

#include "agent/core/thread.h"
#include "agent/runtimes/node/builtins.h"

#pragma GCC visibility push(hidden)

struct v8_isolate {
    void *handle;             /* a v8::Isolate */
    struct v8_range code;     /* what it compiles goes here */
    struct v8_range builtins; /* its copy of them inside `code`, if it has one */
    _Atomic uint64_t serial;
    /* Functions and code move or die only in a full collection. This is 0 during one, and new after it. */
    _Atomic uint64_t full_gc_serial;
};

/* Of all isolates together. */
extern struct v8_collections {
    _Atomic uint64_t begun, full_begun;
    _Atomic unsigned under_way;
} v8_collections;

/* Never NULL; all zero for a thread that has no isolate. */
struct v8_isolate *v8_isolate_of(const struct thread *thread);

/* False if the program lacks one of the functions that the rest needs. */
bool v8_isolates_prepare(void);
/* Starts following the isolate that the calling thread is in, if there is one. Call where V8's API may be used.
 * Returns the v8::Isolate if it is a new one. */
void *v8_isolate_attach(struct thread *thread, bool sample_heap);
/* The thread is ending, and its isolate has gone. */
void v8_isolate_forget(struct thread *thread);

#pragma GCC visibility pop
