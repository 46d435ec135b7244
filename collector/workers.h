/* workers.h: threads that do the slow work, each with its own connection to the store, so that the loop never waits. */
#pragma once

#include <event2/event.h>
#include <sys/queue.h>

#include "collector/store/schema.h"

/* Embed it in the work's own data. */
struct job {
    void (*run)(struct job *job, sqlite3 *db); /* on a worker */
    void (*done)(struct job *job);             /* afterwards, on the loop */
    STAILQ_ENTRY(job) link;
};

struct workers;

/* One writer, or several readers. With no `folder`, jobs get no connection. */
MUST_USE struct workers *workers_start(struct event_base *loop, const char *folder, enum store_mode mode,
                                       struct error *err);
/* The connection that a writer's jobs get. */
sqlite3 *workers_connection(const struct workers *writer);
/* Jobs start in the order in which they come. */
void workers_submit(struct workers *workers, struct job *job);
/* Jobs that are waiting or running. */
size_t workers_backlog(const struct workers *workers);
/* Completes every job, and any that those submit. Takes NULL. */
void workers_finish(struct workers *workers);
void workers_free(struct workers *workers);
