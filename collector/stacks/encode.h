/* encode.h: writes a tally as stacks.proto describes, with only the frames and terms that its tree uses. */
#pragma once

#include "collector/stacks/tally.h"

MUST_USE bool encode_stacks(const struct tally *tally, struct dictionary dictionary, struct buffer *out,
                            struct error *err);
