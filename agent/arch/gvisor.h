/* gvisor.h: recognises the kernel that only looks like Linux. */
#pragma once

#include <string.h>
#include <sys/utsname.h>

#include "agent/arch/system.h"

/* Every release of it claims to have been built at this moment. */
static inline bool kernel_is_gvisor(void) {
    struct utsname kernel = {0};
    system_call(SYS_uname, &kernel);
    return strcmp(kernel.version, "#1 SMP Sun Jan 10 15:06:54 PST 2016") == 0;
}
