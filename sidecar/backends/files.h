/* files.h: the back end that writes profiles into a folder. */
#pragma once

#include "sidecar/config.h"
#include "sidecar/upload/queue.h"

/* A whole run gives FOLDER/TYPE.pb.gz, or FOLDER/CONTAINER/TYPE.pb.gz with several containers. Anything else gives
 * FOLDER/SERVICE/[POD_]CONTAINER_TYPE_TIME.pb.gz. A file appears whole or not at all. */
MUST_USE bool files_write(const struct sidecar_config *config, const struct queue *queue, const struct queued *entry,
                          const struct envelope *envelope, struct error *err);
