/* gvisor.h: how the agent and the sidecar know the kernel that only looks like Linux. */
#pragma once

/* uname's `version`. Every release of it claims to have been built at this moment. */
#define GVISOR_KERNEL_VERSION "#1 SMP Sun Jan 10 15:06:54 PST 2016"
