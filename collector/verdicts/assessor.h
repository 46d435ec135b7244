/* assessor.h: judges each release unasked as its profiles arrive, keeps the verdict, and makes it known: in the log, as
 * metrics and as an Event. A reader looks, the writer saves, and the loop tells; one of them has the work at a time. */
#pragma once

#include "collector/store/writer.h"
#include "collector/symbols/naming.h"
#include "collector/workers.h"

struct assessor_options {
    struct workers *readers, *writer;
    const struct store_writer *store;
    const struct name_sources *names;
    bool posts_events;
    bool names_releases; /* in the metrics, which anyone may read */
};

struct assessor;

MUST_USE struct assessor *assessor_new(struct event_base *loop, struct assessor_options options, struct error *err);
/* It starts no more work, and cuts short what is under way. Takes NULL. */
void assessor_close(struct assessor *assessor);
/* After the workers have finished. */
void assessor_free(struct assessor *assessor);
void assessor_metrics(const struct assessor *assessor, struct buffer *out);
