/* route.h: the way from a hook on a call that may block to libc. It is one jump, unless the process has one thread and
 * announces its waits. */
#pragma once

#include "agent/hooks/hook.h"
#include "agent/samplers/wall/announce.h"

struct route {
    any_function *now, *announced;
    struct wait_call call;
};

#define ROUTE(name)                                                                                                    \
    static any_function announced_##name;                                                                              \
    DECLARE_NEXT(name, NULL);                                                                                          \
    static struct route route_##name __attribute__((used, section("podprof_waits"), aligned(8))) = {                   \
        announced_##name, announced_##name, {.next = &next_##name}};                                                   \
    static long announced_##name(ANY_PARAMETERS) {                                                                     \
        struct segment *segment = waits_are_announced() ? announce_wait(&route_##name.call) : NULL;                    \
        long result = ((any_function *)next_function(&next_##name))(ANY_ARGUMENTS);                                    \
        if (segment && announce_end(segment))                                                                          \
            announce_answer(segment, &route_##name.call);                                                              \
        return result;                                                                                                 \
    }
