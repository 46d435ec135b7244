/* requests.h: reads what people ask of a running pod from its annotations, as the downward API writes them. */
#pragma once

#include "common/watched_file.h"
#include "contract/capture.h"

enum { ANNOTATIONS_MAX_BYTES = 1 << 20 }; /* Kubernetes allows 256 KiB, and quoting can make that four times as long */

struct pod_requests {
    bool paused;
    char capture[CAPTURE_MAX_VALUE_BYTES + 2]; /* "" for none; one byte more shows that a value is too long */
};

/* Start from {.file.path = PATH}. */
struct request_watch {
    struct watched_file file;
    struct pod_requests requests;
};

/* Costs one stat unless the file has changed. A file that cannot be read leaves the answer as it was. It polls because
 * inotify instances are few, and shared with every app on the node that has the same uid. */
const struct pod_requests *request_watch_check(struct request_watch *watch);
/* `annotations` has lines of key="value". */
struct pod_requests pod_requests_read(const char *annotations);
