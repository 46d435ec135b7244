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
/* Keeps at most `limit`, at random and in a random order. As more profiles come, it changes its choice seldom, so that
 * asking again is not a new draw. Sums, which weigh more, come first and take up to half. */
void pick_steadily(struct store_matches *matches, size_t limit);

/* A stretch of time, or of age, in seconds. */
struct pick_span {
    double from, to;
    bool is_of_age;
    int64_t birth; /* where no age is known, that of the release stands for it */
};
double pick_place(const struct store_match *match, const struct pick_span *span);
/* Keeps those within the span, and then the nearest to it until there are so many profiles. */
void pick_nearest(struct store_matches *matches, struct pick_span span, int64_t profiles);
/* Drops the sums, if there are so many single profiles. */
void pick_singles(struct store_matches *matches, size_t enough);
/* Keeps the `limit` that hold the most profiles, and among equals goes by the order that they have. */
void pick_fullest(struct store_matches *matches, size_t limit);
/* Keeps those of the most common unit, and single ones whose unit is not known yet. Returns how many profiles go. */
int64_t pick_one_unit(struct store_matches *matches);
void pick_in_order_of_time(struct store_matches *matches);
