/* volume.h: fills the shared volume. Each container gets a folder with the agent, a socket and a control file;
 * contract/pod.h draws it. Out of its sight it has another, fuses/NAME/, with an inert library, the worker's record of
 * its fuse and, once that has blown, a mark that tells later supervisors so. */
#pragma once

#include "sidecar/config.h"

struct volume_folder {
    int listener, control;
};

/* Safe to repeat while apps are running: files are replaced by rename, and the control file is kept.
 * After a failure, every container is switched off. */
MUST_USE bool volume_prepare(const struct sidecar_config *config, struct volume_folder *folders, struct error *err);
/* Gives a launcher to each container that has none yet. Safe beside a supervisor that is still at work. */
MUST_USE bool volume_place_launchers(const struct sidecar_config *config, struct error *err);
/* Tells the container's agents and launchers, running or yet to start, that there is no sidecar. */
bool volume_switch_off(const struct sidecar_config *config, size_t container, struct error *err);
/* Undoes that, unless the agent has been withdrawn. Running agents then register anew. */
void volume_switch_on(const struct sidecar_config *config, size_t container);

/* For the rest of the pod's life, the container is switched off and its agent is an inert library. Safe to repeat. */
MUST_USE bool volume_withdraw_agent(const struct sidecar_config *config, size_t container, struct error *err);
bool volume_is_withdrawn(const struct sidecar_config *config, size_t container);
/* These give a descriptor, or -1. */
int volume_open_fuse_record(const struct sidecar_config *config, size_t container, struct error *err);
int volume_open_agent(const struct sidecar_config *config, size_t container, struct error *err);

/* Lets the app containers start. */
MUST_USE bool volume_mark_ready(const char *volume, struct error *err);
