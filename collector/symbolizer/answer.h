/* answer.h: names addresses in one debug file, and puts the names in a pprof as terms.h describes. */
#pragma once

#include <stdint.h>

#include "common/buffer.h"
#include "common/error.h"

MUST_USE bool answer_write(int fd, const uint64_t *addresses, size_t count, struct buffer *out, struct error *err);
