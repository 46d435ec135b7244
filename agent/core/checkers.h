/* checkers.h: recognises the tools that would report the agent's work as the program's errors. */
#pragma once

#include "agent/core/link.h"

/* Each of its tools preloads the library that has this. */
static inline bool runs_under_valgrind(void) {
    return link_find("_vgnU_freeres") != NULL;
}

/* These follow every access, and see some of ours in the functions of libc's that they stand in for. */
static inline bool has_thread_or_memory_sanitizer(void) {
    return link_find("__tsan_init") || link_find("__msan_init");
}
