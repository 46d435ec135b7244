/* hook.h: stands in for a libc function, and passes the call on to whichever object has it next. */
#pragma once

#include "agent/core/next.h"

/* Defines hook_NAME, exported as NAME. The C name differs so that it cannot clash with libc's headers. */
#define EXPORT(result, name, ...)                                                                                      \
    __attribute__((visibility("default"))) result hook_##name(__VA_ARGS__) __asm__(#name);                             \
    result hook_##name(__VA_ARGS__)

/* Before a hook's result type: it is needed only for some profile types, and the sidecar hides it from a container that
 * wants none of them. These also keep the busiest hooks together. */
#define FOR_MEMORY __attribute__((section(SECTION_OF_MEMORY_HOOKS)))
#define FOR_WAITS __attribute__((section(SECTION_OF_WAIT_HOOKS)))
#define FOR_LOCKS __attribute__((section(SECTION_OF_LOCK_HOOKS)))

/* The hooks that a server runs millions of times a second share one page, which malloc's begins and poll's ends. Spread
 * over three, they cost half a percent more. */
#define FIRST_OF_BUSIEST __attribute__((aligned(4096)))
#define AMONG_BUSIEST __attribute__((aligned(64)))
#define LAST_OF_BUSIEST __attribute__((aligned(64), section("podprof_busiest_hooks")))

/* An export that passes its call on, as NEXT(name)(...). */
#define HOOK(result, name, ...)                                                                                        \
    DECLARE_NEXT(name, NULL);                                                                                          \
    EXPORT(result, name, __VA_ARGS__)

#define NEXT(name) ((__typeof__(&hook_##name))next_function(&next_##name))

/* For hooks that do not look at their arguments: no hooked function has more than six, all in integer registers. */
#define ANY_PARAMETERS long a, long b, long c, long d, long e, long f
#define ANY_ARGUMENTS a, b, c, d, e, f
typedef long any_function(ANY_PARAMETERS);

/* The hook on malloc, by a name that the agent's own code can jump straight to. */
__attribute__((visibility("hidden"))) void *our_malloc(size_t size);
