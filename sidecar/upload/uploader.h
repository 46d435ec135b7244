/* uploader.h: moves profiles through the queue to the back end. It chooses what goes next, starts an attempt for it,
 * and acts on the verdict; the profile's lane says when it may. */
#pragma once

#include "sidecar/backends/backend.h"
#include "sidecar/upload/queue.h"

enum { UPLOAD_MAX_AGE_HOURS = 24 };

struct uploader;

MUST_USE struct uploader *uploader_new(struct event_base *loop, struct backend *backend, struct queue *queue,
                                       struct health *health, struct error *err);
void uploader_free(struct uploader *uploader);

/* Queues a gzipped profile of envelope->size bytes, or counts it as dropped. It waits for uploader_release.
 * `scale` is that of a struct draft. */
void uploader_add(struct uploader *uploader, const struct envelope *envelope, const void *bytes, double scale);
/* Lets all that has been added go, together. */
void uploader_release(struct uploader *uploader);
/* Says that the back end may have become ready. */
void uploader_wake(struct uploader *uploader);

/* For shutdown: tries everything now, a few times and for `time_limit` at most, drops what is left, and calls `done`
 * from the loop. */
void uploader_flush(struct uploader *uploader, int64_t time_limit, void (*done)(void *context), void *context);
