/* standing.h: sums a sidecar's state up in one word and one sentence. It stops at the faults that doctor does. */
#pragma once

#include "contract/standing.h"
#include "sidecar/pipeline.h"

enum standing standing_judge(const struct pipeline *pipeline, char *message, size_t size);
