#include "collector/query/pick.h"

#include <string.h>
#include <sys/param.h>

#define COMPARE(left, right) (((left) > (right)) - ((left) < (right)))

static double weight(const struct store_match *match, bool is_snapshot) {
    return (double)match->total / (is_snapshot || match->duration <= 0 ? 1 : (double)match->duration / SECOND);
}

static int by_time(const void *left, const void *right) {
    const struct store_match *first = left, *second = right;
    return COMPARE(first->start, second->start) ?: COMPARE(first->id, second->id);
}

static int by_weight(const void *left, const void *right, void *are_snapshots) {
    return COMPARE(weight(right, *(bool *)are_snapshots), weight(left, *(bool *)are_snapshots)) ?: by_time(left, right);
}

int64_t pick_timed(struct store_matches *matches) {
    size_t kept = 0;
    int64_t dropped = 0;
    for (size_t i = 0; i < matches->count; i++) {
        if (matches->items[i].duration > 0)
            matches->items[kept++] = matches->items[i];
        else
            dropped += matches->items[i].profiles;
    }
    matches->count = kept ?: matches->count;
    return kept ? dropped : 0;
}

void pick_in_order_of_time(struct store_matches *matches) {
    if (matches->count)
        qsort(matches->items, matches->count, sizeof *matches->items, by_time);
}

void pick_heaviest(struct store_matches *matches, int64_t percent, bool are_snapshots) {
    if (percent >= 100 || matches->count == 0)
        return;
    qsort_r(matches->items, matches->count, sizeof *matches->items, by_weight, &are_snapshots);
    matches->count = (matches->count * (size_t)percent + 99) / 100;
}

void pick_evenly(struct store_matches *matches, size_t limit) {
    struct store_match *items = matches->items;
    pick_in_order_of_time(matches);
    /* The same query must give the same picture, so the generator's seed is fixed. */
    unsigned short state[3] = {1, 2, 3};
    if (matches->count > limit) {
        /* One from each stretch, and not its first: versions and zones take turns, and a fixed step could miss one. */
        for (size_t i = 0; i < limit; i++) {
            size_t first = i * matches->count / limit, end = (i + 1) * matches->count / limit;
            items[i] = items[first + (size_t)nrand48(state) % (end - first)];
        }
        matches->count = limit;
    }
    for (size_t i = matches->count; i > 1; i--) {
        size_t other = (size_t)nrand48(state) % i;
        struct store_match last = items[i - 1];
        items[i - 1] = items[other];
        items[other] = last;
    }
}

/* SplitMix64's finaliser. */
static uint64_t lot_of(const struct store_match *match) {
    uint64_t lot = (uint64_t)match->id * 0x9e3779b97f4a7c15;
    lot = (lot ^ lot >> 30) * 0xbf58476d1ce4e5b9;
    lot = (lot ^ lot >> 27) * 0x94d049bb133111eb;
    return lot ^ lot >> 31;
}

static int sums_first_by_lot(const void *left, const void *right) {
    const struct store_match *first = left, *second = right;
    return COMPARE(second->is_sum, first->is_sum) ?: COMPARE(lot_of(first), lot_of(second));
}

static size_t count_sums(const struct store_matches *matches) {
    size_t sums = 0;
    for (size_t i = 0; i < matches->count; i++)
        sums += matches->items[i].is_sum;
    return sums;
}

void pick_steadily(struct store_matches *matches, size_t limit) {
    if (matches->count)
        qsort(matches->items, matches->count, sizeof *matches->items, sums_first_by_lot);
    if (matches->count <= limit)
        return;
    size_t sums = count_sums(matches), singles = MIN(matches->count - sums, limit - MIN(sums, limit / 2));
    memmove(matches->items + limit - singles, matches->items + sums, singles * sizeof *matches->items);
    matches->count = limit;
}

double pick_place(const struct store_match *match, const struct pick_span *span) {
    if (span->is_of_age && match->age >= 0)
        return match->age;
    int64_t middle = match->start + (match->last - match->start) / 2;
    return (double)(middle - (span->is_of_age ? span->birth : 0)) / SECOND;
}

static double distance(const struct store_match *match, const struct pick_span *span) {
    double place = pick_place(match, span);
    return MAX(MAX(span->from - place, place - span->to), 0);
}

static int nearer_first(const void *left, const void *right, void *span) {
    return COMPARE(distance(left, span), distance(right, span)) ?: by_time(right, left);
}

void pick_nearest(struct store_matches *matches, struct pick_span span, int64_t profiles) {
    if (matches->count)
        qsort_r(matches->items, matches->count, sizeof *matches->items, nearer_first, &span);
    size_t kept = 0;
    while (kept < matches->count && (profiles > 0 || distance(&matches->items[kept], &span) == 0))
        profiles -= matches->items[kept++].profiles;
    matches->count = kept;
}

void pick_singles(struct store_matches *matches, size_t enough) {
    if (matches->count - count_sums(matches) < enough)
        return;
    size_t kept = 0;
    for (size_t i = 0; i < matches->count; i++)
        if (!matches->items[i].is_sum)
            matches->items[kept++] = matches->items[i];
    matches->count = kept;
}

void pick_fullest(struct store_matches *matches, size_t limit) {
    if (matches->count <= limit)
        return;
    struct store_match *items = matches->items;
    for (size_t place = 0; place < limit; place++) {
        size_t fullest = place;
        for (size_t i = place + 1; i < matches->count; i++)
            fullest = items[i].profiles > items[fullest].profiles ? i : fullest;
        struct store_match displaced = items[place];
        items[place] = items[fullest];
        items[fullest] = displaced;
    }
    matches->count = limit;
}

/* A vote by majority: each profile either backs the leading unit or cancels one that does. */
int64_t pick_one_unit(struct store_matches *matches) {
    uint32_t unknown = table_find(&matches->units, "", 0), leader = unknown;
    int64_t lead = 0, dropped = 0;
    for (const struct store_match *item = matches->items; item < matches->items + matches->count; item++) {
        if (item->unit == unknown)
            continue;
        lead += item->unit == leader ? item->profiles : -(int64_t)item->profiles;
        if (lead < 0) {
            leader = item->unit;
            lead = -lead;
        }
    }
    size_t kept = 0;
    for (const struct store_match *item = matches->items; item < matches->items + matches->count; item++) {
        if (item->unit == leader || (item->unit == unknown && !item->is_sum))
            matches->items[kept++] = *item;
        else
            dropped += item->profiles;
    }
    matches->count = kept;
    return dropped;
}
