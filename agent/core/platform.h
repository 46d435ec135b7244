/* platform.h: recognises what only looks like Linux. */
#pragma once

#include <string.h>
#include <sys/utsname.h>

#include "agent/arch/system.h"
#include "agent/core/link.h"

/* Every release of it claims to have been built at this moment. */
static inline bool kernel_is_gvisor(void) {
    struct utsname kernel = {0};
    system_call(SYS_uname, &kernel);
    return strcmp(kernel.version, "#1 SMP Sun Jan 10 15:06:54 PST 2016") == 0;
}

/* Each of its tools preloads the library that has this. */
static inline bool runs_under_valgrind(void) {
    return link_find("_vgnU_freeres") != NULL;
}

/* These follow every access, and see some of ours in the functions of libc's that they stand in for. */
static inline bool has_thread_or_memory_sanitizer(void) {
    return link_find("__tsan_init") || link_find("__msan_init");
}
