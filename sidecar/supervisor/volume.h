/* volume.h: fills the shared volume. Each container gets a folder with the agent, a socket and a control file;
 * contract/pod.h draws it. */
#pragma once

#include "sidecar/config.h"

struct volume_folder {
    int listener, control;
};

/* Safe to repeat while apps are running: files are replaced by rename, and the control file is kept. */
MUST_USE bool volume_prepare(const struct sidecar_config *config, struct volume_folder *folders, struct error *err);
/* Lets the app containers start. */
MUST_USE bool volume_mark_ready(const char *volume, struct error *err);
