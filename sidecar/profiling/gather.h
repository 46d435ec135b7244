/* gather.h: moves what a container's processes have recorded into its open windows. */
#pragma once

#include "sidecar/profiling/container.h"

/* Reads up to a ringful, and returns how many words that was. */
size_t gather_records(struct member *member);
/* Samples a process that has no helper thread. False if there was no need. */
bool gather_waits(struct member *member, int64_t now);
/* Adds its live heap. Returns how many bytes of its segment were read. */
size_t gather_heap(struct member *member, struct tally *tally);
/* Adds what is left for a window that is ending, or from a process that is. `keep` false throws it away. */
void gather_rest(struct member *member, enum profile_type type, bool keep);
