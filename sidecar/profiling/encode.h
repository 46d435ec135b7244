/* encode.h: writes a tally as the pprof that Google's agent for the language would send. */
#pragma once

#include "contract/labels.h"
#include "contract/profile_types.h"
#include "sidecar/profiling/tally.h"

struct encoding {
    enum profile_type type;
    enum runtime_id runtime;
    int64_t start, duration;
    enum process_end ended;
};

MUST_USE bool encode_profile(const struct tally *tally, const struct encoding *encoding, struct problems *problems,
                             struct buffer *out, struct error *err);
