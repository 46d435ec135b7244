/* pod.h: what podprof adds to a pod. The webhook writes these names, and the sidecar, the agent, the launcher and the
 * CLI rely on them.
 *
 *   SHARED_VOLUME, at /podprof in the sidecar          POD_VOLUME, at /var/run/podprof in the sidecar
 *     ready                                              annotations
 *     containers/NAME/  at /podprof in container NAME    token
 *       libpodprof.so, podprof-launch, ld.so.preload
 *       the socket and the control file of protocol.h */
#pragma once

/* ---- The sidecar ---- */

#define SIDECAR_NAME "podprof"
#define SIDECAR_PROGRAM "podprof-sidecar"
#define WAIT_PROGRAM "podprof-wait"
#define SIDECAR_METRICS_PORT_NAME "podprof-metrics"

enum {
    SIDECAR_MAX_CONTAINERS = 64,
    SIDECAR_MAX_CPUS = 64,
    SIDECAR_MIN_MEMORY_MIB = 32,
    SIDECAR_MAX_MEMORY_GIB = 64,
};

/* ---- The volume that the sidecar shares with the apps ---- */

#define SHARED_VOLUME "podprof"
#define SHARED_FOLDER "/podprof"
#define VOLUME_READY_FILE "ready" /* the apps may start */
#define VOLUME_CONTAINERS_FOLDER "containers"

#define AGENT_FILE "libpodprof.so"
#define LAUNCHER_FILE "podprof-launch"
#define PRELOAD_LIST_FILE "ld.so.preload"

/* The same three, as an app sees them. */
#define AGENT_LIBRARY SHARED_FOLDER "/" AGENT_FILE
#define LAUNCHER_PROGRAM SHARED_FOLDER "/" LAUNCHER_FILE
#define PRELOAD_LIST_PATH "/etc/" PRELOAD_LIST_FILE

/* ---- The volume that tells the sidecar about its pod ---- */

#define POD_VOLUME "podprof-pod"
#define POD_FOLDER "/var/run/podprof"
#define POD_ANNOTATIONS_FILE "annotations"
#define POD_TOKEN_FILE "token"
#define POD_ANNOTATIONS_PATH POD_FOLDER "/" POD_ANNOTATIONS_FILE
#define POD_TOKEN_PATH POD_FOLDER "/" POD_TOKEN_FILE

/* ---- Under gVisor or Kata, which share nothing through a subPath, the volume that is one container's folder ---- */

#define SANDBOX_VOLUME "podprof-sandbox"

/* ---- The volume that holds PRELOAD_LIST_FILE, which the kubelet fills from an annotation ---- */

/* The sidecar writes that file too, for a manifest that an older podprof injected. */
#define PRELOAD_VOLUME "podprof-preload"

/* ---- Environment variables ---- */

/* The sidecar's. */
#define SIDECAR_CONFIG_VARIABLE "PODPROF_CONFIG"
#define POD_NAME_VARIABLE "POD_NAME"
#define POD_NAMESPACE_VARIABLE "POD_NAMESPACE"
#define NODE_NAME_VARIABLE "NODE_NAME"

/* An app's. */
#define PRELOAD_VARIABLE "LD_PRELOAD"
#define DISABLE_VARIABLE "PODPROF_DISABLE" /* the agent and the launcher then do nothing */
#define LABKIT_VARIABLE "GITLAB_CONTINUOUS_PROFILING"

/* ---- Kubernetes labels. annotations.h has the annotations ---- */

#define PODPROF_DOMAIN "podprof.dev"
#define INJECTED_LABEL PODPROF_DOMAIN "/injected" /* "true" on a pod that the webhook changed */
#define ENABLED_LABEL PODPROF_DOMAIN "/enabled"   /* on a namespace, it opts every pod in */
#define ROLE_LABEL PODPROF_DOMAIN "/role"         /* "standby" on the webhook's spare pod */
