/* pick.h: decides which of the matching profiles stand behind a picture. */
#pragma once

#include "collector/store/match.h"

/* Drops the profiles that have no duration, which would add to a rate's amount and not to its time, and returns how
 * many. If none has one there is no rate to spoil, and all stay. */
int64_t pick_timed(struct store_matches *matches);
/* Keeps the heaviest `percent`, and at least one. A profile that covers a window weighs its amount for each second. */
void pick_heaviest(struct store_matches *matches, int64_t percent, bool are_snapshots);
/* Keeps at most `limit`, evenly over time, in an order of which every beginning is spread over the time as well. */
void pick_evenly(struct store_matches *matches, size_t limit);
/* Keeps the `limit` that hold the most profiles, and among equals goes by the order that they have. */
void pick_fullest(struct store_matches *matches, size_t limit);
/* Keeps those of the most common unit, and single ones whose unit is not known yet. Returns how many profiles go. */
int64_t pick_one_unit(struct store_matches *matches);
void pick_in_order_of_time(struct store_matches *matches);
