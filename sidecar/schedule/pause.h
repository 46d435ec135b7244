/* pause.h: reads podprof.dev/paused from the pod's annotations, as the downward API writes them. */
#pragma once

#include "common/watched_file.h"

enum { ANNOTATIONS_MAX_BYTES = 1 << 20 }; /* Kubernetes allows 256 KiB, and quoting can make that four times as long */

/* Start from {.file.path = PATH}. */
struct pause_watch {
    struct watched_file file;
    bool paused;
};

/* Costs one stat unless the file has changed. A file that cannot be read leaves the answer as it was. It polls because
 * inotify instances are few, and shared with every app on the node that has the same uid. */
bool pause_watch_check(struct pause_watch *watch);
/* `annotations` has lines of key="value". */
bool pause_is_asked(const char *annotations);
