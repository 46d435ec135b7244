/* awaits.h: recognises an async function that is suspended in an `await`, and finds the one that waits for it. V8 keeps
 * each call of an async function in an object, which leads to its promise, and that to whoever awaits the promise. */
#pragma once

#include "agent/runtimes/node/objects.h"

#pragma GCC visibility push(hidden)

/* The words of a JSAsyncFunctionObject. */
struct v8_async_call {
    uint64_t map, properties, elements, function, context, receiver, input, resume_mode, continuation, registers;
    uint64_t promise;
};

/* A quick test that nearly all other memory fails. An object that has been moved has no tag on its map, and a call that
 * is running or has ended has a negative continuation. */
static inline bool v8_may_be_suspended(const struct v8_async_call *call) {
    return call->properties == call->elements && v8_is_integer(call->continuation) &&
           call->map & call->elements & call->function & call->promise & V8_TAG && v8_is_integer(call->resume_mode) &&
           v8_integer(call->continuation) >= 0;
}

struct v8_await {
    uintptr_t call;
    uint64_t map;
    unsigned site; /* which of its function's awaits */
    struct v8_object shared, promise;
};

/* False unless there is a suspended call at this address. */
bool v8_await_at(struct v8_reader *reader, uintptr_t call, struct v8_await *await);

struct v8_awaiter {
    uintptr_t call; /* 0 for none */
    unsigned site;
    bool is_direct; /* and not through `then`, `Promise.all` or the like */
};

struct v8_awaiter v8_awaiter_of(struct v8_reader *reader, struct v8_object promise);

#pragma GCC visibility pop
