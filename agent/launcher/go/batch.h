/* batch.h: adds up equal stacks before they go into the ring. Most goroutines wait in the same few places. */
#pragma once

#include "contract/protocol.h"

/* As segment_push. It may flush. */
void batch_add(struct segment *segment, struct record record, const uint64_t *frames);
void batch_flush(struct segment *segment);
/* Throws away what is held. */
void batch_forget(void);
