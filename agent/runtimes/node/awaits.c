#include "agent/runtimes/node/awaits.h"

#include "agent/runtimes/node/functions.h"

enum {
    CONTEXT_PREVIOUS = 24,
    CONTEXT_FIRST_SLOT = 32,
    CONTEXT_SECOND_SLOT = 40,
    PROMISE_REACTIONS = 24,
    PROMISE_FLAGS = 32,
    PROMISE_STATE_MASK = 3, /* 0 while it is pending */
    CAPABILITY_PROMISE = 8,
    REACTION_ON_FULFILLED = 16, /* from its link to the next */
    REACTION_PROMISE = 24,
    MAX_NESTED_SCOPES = 32,
    MAX_REACTIONS = 32, /* that are followed from one promise, and the promises made from it */
};

static struct v8_object context_of(struct v8_reader *reader, struct v8_object function) {
    return v8_field(reader, function, v8_layout.function_shared + V8_WORD);
}

/* What is left of a collected call may point at the place of its function, where another now is. */
static bool runs_in_its_function(struct v8_reader *reader, const struct v8_async_call *call) {
    uintptr_t outer = context_of(reader, v8_object_of(reader, call->function)).address;
    struct v8_object context = v8_object_of(reader, call->context);
    for (unsigned depth = 0; context.address && context.address != outer && depth < MAX_NESTED_SCOPES; depth++)
        context = v8_field(reader, context, CONTEXT_PREVIOUS);
    return outer && context.address == outer;
}

static bool is_pending(struct v8_reader *reader, struct v8_object promise) {
    return promise.type == v8_layout.promise_type &&
           (v8_integer_field(reader, promise, PROMISE_FLAGS) & PROMISE_STATE_MASK) == 0;
}

bool v8_await_at(struct v8_reader *reader, uintptr_t call, struct v8_await *await) {
    struct v8_async_call words;
    if (v8_object_of(reader, call + V8_TAG).type != v8_layout.async_call_type ||
        !v8_read(reader, call, &words, sizeof words) || !v8_may_be_suspended(&words))
        return false;
    *await = (struct v8_await){call, words.map, v8_integer(words.continuation), v8_shared_of(reader, words.function),
                               v8_object_of(reader, words.promise)};
    return await->shared.address && is_pending(reader, await->promise) && runs_in_its_function(reader, &words);
}

/* Some builds put the embedder's data, which is neither a small integer nor a reaction, before the link. */
static int link_of_reaction(struct v8_reader *reader, struct v8_object reaction) {
    uint64_t first = v8_word(reader, reaction.address + V8_WORD);
    return v8_is_integer(first) || v8_object_of(reader, first).type == v8_layout.reaction_type ? V8_WORD : 2 * V8_WORD;
}

/* The async call that a reaction resumes, or else the promise that it settles. V8's own handlers keep that in their
 * context: an await's and a `resolve` in the first slot, and those of Promise.all and its kin in the second. */
static struct v8_object target_of(struct v8_reader *reader, struct v8_object reaction, int link) {
    uint64_t handler = v8_word(reader, reaction.address + link + REACTION_ON_FULFILLED);
    struct v8_object shared = v8_shared_of(reader, handler), target = {0};
    if (shared.address && !v8_script_of(reader, shared).address) {
        struct v8_object context = context_of(reader, v8_object_of(reader, handler));
        target = v8_field(reader, context, CONTEXT_FIRST_SLOT);
        if (target.type == v8_layout.async_call_type || target.type == v8_layout.promise_type)
            return target;
        target = target.address ? (struct v8_object){0} : v8_field(reader, context, CONTEXT_SECOND_SLOT);
    }
    if (target.type != v8_layout.capability_type)
        target = v8_field(reader, reaction, link + REACTION_PROMISE);
    return target.type == v8_layout.capability_type ? v8_field(reader, target, CAPABILITY_PROMISE) : target;
}

struct v8_awaiter v8_awaiter_of(struct v8_reader *reader, struct v8_object promise) {
    struct v8_object promises[MAX_REACTIONS + 1] = {promise};
    for (unsigned next = 0, count = 1, followed = 0; next < count; next++) {
        struct v8_object reaction = v8_field(reader, promises[next], PROMISE_REACTIONS);
        for (; reaction.type == v8_layout.reaction_type && followed < MAX_REACTIONS; followed++) {
            int link = link_of_reaction(reader, reaction);
            struct v8_object target = target_of(reader, reaction, link);
            if (target.type == v8_layout.async_call_type)
                return (struct v8_awaiter){
                    target.address, v8_integer_field(reader, target, offsetof(struct v8_async_call, continuation)),
                    .is_direct = next == 0};
            if (is_pending(reader, target))
                promises[count++] = target;
            reaction = v8_field(reader, reaction, link);
        }
    }
    return (struct v8_awaiter){0};
}
