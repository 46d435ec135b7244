/* queue.h: the profiles that wait to be sent, one file each in a folder of the volume, and the count of what became
 * of all the others. Both survive a kill at any instant: made = ok + dropped + queued.
 *
 *     ledger              the counts
 *     0000000000000007    a profile, named for its id: a struct envelope, then the gzipped bytes */
#pragma once

#include <stdint.h>
#include <sys/queue.h>

#include "sidecar/backends/shared/parcel.h"

enum outcome {
    OUTCOME_OK,
    DROPPED_FULL,
    DROPPED_REFUSED,
    DROPPED_EXPIRED,
    DROPPED_AT_SHUTDOWN,
    DROPPED_LOST, /* it could not be written, or read back */
    OUTCOME_COUNT
};

struct queue_counts {
    uint64_t made, outcomes[OUTCOME_COUNT];
    uint64_t failed_attempts;
    uint64_t open_windows, empty_windows, interrupted_windows;
};

struct queued {
    TAILQ_ENTRY(queued) link;
    uint64_t id; /* rises with time */
    size_t container, size, weight;
    enum profile_type type;
    int64_t since; /* on the steady clock */
    /* The uploader's. A profile that is being sent is never dropped to make room. */
    unsigned attempts;
    bool sending;
    bool in_doubt; /* it may itself be why an upload failed */
    bool nameless; /* the server no longer knows its turn's name */
};

struct queue;

/* Takes over what an earlier worker left in `folder`. */
MUST_USE struct queue *queue_open(const char *folder, size_t byte_limit, size_t container_count, struct error *err);
void queue_close(struct queue *queue);

/* Drops the oldest to make room. If it fails, this profile is counted as dropped; EFBIG says that it cannot fit. */
MUST_USE bool queue_add(struct queue *queue, const struct envelope *envelope, const void *bytes, struct error *err);
/* Counts a profile that was made and could not be added. */
void queue_count_lost(struct queue *queue);
/* Frees `entry`. */
void queue_settle(struct queue *queue, struct queued *entry, enum outcome outcome);

/* TAILQ_NEXT(entry, link) gives the next younger one. */
struct queued *queue_oldest(const struct queue *queue);
/* Its contents can be read until the entry is settled. */
MUST_USE bool queue_parcel(const struct queue *queue, const struct queued *entry, struct parcel *parcel,
                           struct error *err);

/* The id of the last profile that was added. */
uint64_t queue_last_id(const struct queue *queue);
size_t queue_length(const struct queue *queue);
/* The memory that the files take, in whole pages. */
size_t queue_bytes(const struct queue *queue);
size_t queue_byte_limit(const struct queue *queue);

const struct queue_counts *queue_counts(const struct queue *queue);
void queue_count_failed_attempt(struct queue *queue);
void queue_count_window_opened(struct queue *queue);
void queue_count_window_closed(struct queue *queue, bool empty);
uint64_t queue_counts_dropped(const struct queue_counts *counts);
/* "ok", "full", "refused"... */
const char *outcome_name(enum outcome outcome);
