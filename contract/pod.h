/* names.h: what podprof adds to a pod. The sidecar and the agent rely on these. */
#pragma once

#define SIDECAR_NAME "podprof"
#define SIDECAR_PROGRAM "podprof-sidecar"
#define WAIT_PROGRAM "podprof-wait"
#define SIDECAR_CONFIG_VARIABLE "PODPROF_CONFIG"
#define SHARED_VOLUME "podprof"
#define POD_VOLUME "podprof-pod"
#define SHARED_FOLDER "/podprof"
#define AGENT_LIBRARY SHARED_FOLDER "/libpodprof.so"
#define LAUNCHER_PROGRAM SHARED_FOLDER "/podprof-launch"
#define PRELOAD_LIST_FILE "/etc/ld.so.preload"
#define LABKIT_VARIABLE "GITLAB_CONTINUOUS_PROFILING"

enum { SIDECAR_MAX_CONTAINERS = 64 };
