/* gvisor.h: recognises the kernel that only looks like Linux. */
#pragma once

#include <string.h>
#include <sys/utsname.h>

#include "agent/arch/system.h"
#include "contract/gvisor.h"

static inline bool kernel_is_gvisor(void) {
    struct utsname kernel = {0};
    system_call(SYS_uname, &kernel);
    return strcmp(kernel.version, GVISOR_KERNEL_VERSION) == 0;
}
