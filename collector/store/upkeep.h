/* upkeep.h: the store's work between uploads: summing, folding, and removing what is too old or over the size cap. */
#pragma once

#include "collector/store/writer.h"

/* Does a short turn of it, and sets *more if there is more to do at once, even should it fail. */
MUST_USE bool store_keep_up(struct store_writer *store, int64_t now, bool *more, struct error *err);
/* Sets store->unmigrated. */
MUST_USE bool store_count_unmigrated(struct store_writer *store, struct error *err);
