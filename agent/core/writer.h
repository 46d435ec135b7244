/* writer.h: fills a segment. Every call may interrupt any other, on any thread: they use only atomics, never wait,
 * and count what does not fit. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "agent/arch/system.h"
#include "contract/protocol.h"

/* Copies record.depth frames. False if the ring is full. */
bool segment_push(struct segment *segment, struct record record, const uint64_t *frames);

/* The name's place, or 0 when the space for names is used up. Longer texts are cut to NAME_MAX_BYTES. */
uint32_t segment_add_name(struct segment *segment, const char *first, size_t first_length, const char *second,
                          size_t second_length, uint32_t flags);

/* Puts a sentence, with the cause and the cure, in `podprof-sidecar status`. A repeat is ignored. */
void segment_report(struct segment *segment, const char *sentence);

/* Wakes the helper thread. */
static inline void segment_ring_doorbell(struct segment *segment) {
    atomic_fetch_add(&segment->header.doorbell, 1);
    futex_wake(&segment->header.doorbell);
}
