/* queue.h: the profiles that wait to be sent, one file each in a folder of the volume, and the count of what became
 * of all the others. Both survive a kill at any instant: made = ok + dropped + queued. */
#pragma once

#include <stdint.h>
#include <sys/queue.h>

#include "common/error.h"
#include "contract/profile_types.h"

enum { PROFILE_NAME_MAX_BYTES = 511 };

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

/* What is stored beside a profile's bytes. Times are nanoseconds, on the calendar. */
struct envelope {
    uint32_t container, type; /* an enum profile_type */
    int64_t start, duration;
    uint64_t size, expanded_size;
    int64_t asked_duration; /* the server's, which goes back to it with `name` */
    uint8_t unasked;
    char language[23];
    char name[PROFILE_NAME_MAX_BYTES + 1]; /* the server's; "" if it did not ask */
};

struct queued {
    TAILQ_ENTRY(queued) link;
    uint64_t id; /* rises with time */
    size_t container, size, expanded_size;
    int64_t since; /* on the steady clock */
    /* The uploader's. A profile that is being sent is never dropped to make room. */
    unsigned attempts;
    bool sending, nameless;
};

struct queue;

/* Takes over what an earlier worker left in `folder`. */
MUST_USE struct queue *queue_open(const char *folder, size_t byte_limit, size_t container_count, struct error *err);
void queue_close(struct queue *queue);

/* Drops the oldest to make room. If it fails, this profile is counted as dropped; EFBIG says that it cannot fit. */
MUST_USE bool queue_add(struct queue *queue, const struct envelope *envelope, const void *bytes, struct error *err);
/* Frees `entry`. */
void queue_settle(struct queue *queue, struct queued *entry, enum outcome outcome);

/* TAILQ_NEXT(entry, link) gives the next younger one. */
struct queued *queue_oldest(const struct queue *queue);
MUST_USE bool queue_envelope(const struct queue *queue, const struct queued *entry, struct envelope *envelope,
                             struct error *err);
MUST_USE bool queue_read(const struct queue *queue, const struct queued *entry, size_t offset, void *into, size_t count,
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
