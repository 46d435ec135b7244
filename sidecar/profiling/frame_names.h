/* frame_names.h: turns a tally's frames into a profile's locations, asking common/symbols once for each file. */
#pragma once

#include "common/pprof/pprof.h"
#include "sidecar/profiling/tally.h"

/* Fills `locations`, by the tally's id for each frame. False when out of memory. */
MUST_USE bool name_frames(struct pprof *profile, const struct tally *tally, uint32_t *locations,
                          struct problems *problems);
