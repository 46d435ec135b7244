#include "agent/samplers/heap/ranges.h"

#include <sys/param.h>

#include "agent/core/agent.h"
#include "agent/core/room.h"
#include "agent/samplers/heap/residency.h"
#include "agent/unwind/memory.h"

enum { MAX_RANGES = 4096, MOST_FOR_SPLITTING = MAX_RANGES / 2 };
enum { CHUNK = 2 << 20, LARGEST_RANGE = 1 << 30, MOST_OF_A_MAPPING = 64 }; /* so that no count takes long */
enum { LOOK_AHEAD = 64 << 20 }; /* an allocator may leave that much for another of its threads */
enum { WEIGHT_OF_ONE = 256 };

/* In no order. */
struct range {
    uintptr_t start, end;
    uint32_t resident; /* bytes */
    uint32_t weight;   /* a small mapping stands for others like it */
    enum mapping_kind kind;
    bool is_settled; /* its last count found no change */
    struct holding holding;
};
LARGE_TABLE(struct range, ranges, MAX_RANGES);

_Atomic unsigned range_count;

void ranges_empty(void) {
    range_count = 0;
}

static void set_resident(struct range *range, uint64_t bytes) {
    range->resident = (uint32_t)bytes;
    blocks_resize(&range->holding, bytes * range->weight / WEIGHT_OF_ONE);
}

static bool has_room(void) {
    if (range_count == MAX_RANGES)
        agent_report("the heap profile is short of the truth: more than 4096 sampled mappings were live at once");
    return range_count < MAX_RANGES;
}

void ranges_add(uintptr_t start, size_t size, enum mapping_kind kind, const struct weighed_stack *sample) {
    bool is_told = residency_is_told();
    if (!is_told && kind != MAPPING_OF_BUFFER)
        return;
    struct weighed_stack empty = *sample;
    empty.bytes = 0;
    uint32_t weight = (uint32_t)MIN((sample->bytes * WEIGHT_OF_ONE + size / 2) / size, UINT32_MAX);
    uintptr_t end = start + roundup(MIN(size, (size_t)MOST_OF_A_MAPPING * LARGEST_RANGE), PROBE_PAGE);
    for (; start < end && has_room(); start += LARGEST_RANGE, empty.objects = 0) {
        struct range *range = &ranges[range_count++];
        *range = (struct range){start,        MIN(start + LARGEST_RANGE, end),     .weight = weight,
                                .kind = kind, .is_settled = kind == MAPPING_ARENA, .holding = blocks_hold(&empty)};
        if (!is_told)
            set_resident(range, range->end - start);
    }
}

/* Adds the part from `from` on as a range of its own, with that much in memory. */
static void add_part(const struct range *range, uintptr_t from, uint64_t resident) {
    struct range *part = &ranges[range_count++];
    *part = *range;
    part->start = from;
    part->is_settled = !resident;
    part->holding = blocks_copy(&range->holding);
    set_resident(part, resident);
}

/* ---- Unmapping ---- */

/* Until the next count, which pages were in memory is not known. */
static uint64_t share_of(const struct range *range, uintptr_t start, uintptr_t end) {
    return (uint64_t)range->resident * (end - start) / (range->end - range->start);
}

static void cut_out(struct range *range, uintptr_t start, uintptr_t end) {
    bool keeps_start = start > range->start, keeps_end = end < range->end;
    if (keeps_start && keeps_end && has_room())
        add_part(range, end, share_of(range, end, range->end));
    if (keeps_start) {
        set_resident(range, share_of(range, range->start, start));
        range->end = start;
    } else if (keeps_end) {
        set_resident(range, share_of(range, end, range->end));
        range->start = end;
    } else {
        blocks_release(&range->holding);
        *range = ranges[--range_count];
    }
}

enum mapping_kind ranges_remove(uintptr_t start, size_t size) {
    uintptr_t end = roundup(start + size, PROBE_PAGE);
    enum mapping_kind found = MAPPING_NONE;
    /* Backwards, as a cut adds at the end and fills its gap from there. */
    for (unsigned index = range_count; index-- > 0;) {
        if (ranges[index].start < end && ranges[index].end > start) {
            found = ranges[index].kind;
            cut_out(&ranges[index], start, end);
        }
    }
    return found;
}

/* ---- Counting ---- */

/* Counts from the range's start to *end, which for an arena is where its use begins or ends. */
static int64_t count_run(const struct range *range, uintptr_t *end) {
    bool may_split = range->kind == MAPPING_ARENA && range_count < MOST_FOR_SPLITTING;
    int64_t sum = 0;
    residency_begin(range->end);
    for (*end = range->start; *end < range->end; *end = MIN(*end + CHUNK, range->end)) {
        int64_t in_chunk = resident_bytes(*end, MIN(*end + CHUNK, range->end));
        if (in_chunk < 0)
            return -1;
        if (may_split && *end > range->start && (in_chunk > 0) != (sum > 0))
            break;
        sum += in_chunk;
    }
    return sum;
}

static bool may_be_growing(const struct range *range) {
    if (!range->is_settled || range->resident)
        return !range->is_settled;
    uintptr_t end = MIN(range->start + LOOK_AHEAD, range->end);
    residency_begin(end);
    return resident_bytes(range->start, end) > 0;
}

struct recounted ranges_recount(unsigned index, enum recount_manner manner) {
    struct range *range = &ranges[index < range_count ? index : 0];
    if (index >= range_count || !residency_is_told() || (manner == RECOUNT_WHERE_IT_GROWS && !may_be_growing(range)))
        return (struct recounted){0};
    uintptr_t end;
    int64_t before = range->resident, now = count_run(range, &end);
    /* A full count may come straight after a quick one, when the app has had no time to touch a page. */
    bool has_stood_still = now == before && (range->is_settled || manner == RECOUNT_WHERE_IT_GROWS);
    range->is_settled = now < 0 || has_stood_still || now == (int64_t)(end - range->start);
    if (now < 0 || (now < before && manner == RECOUNT_UPWARDS))
        return (struct recounted){0};
    if (end < range->end) /* it is counted in its turn, and until then is empty only if it was so before */
        add_part(range, end, before ? MIN(MAX(before - now, PROBE_PAGE), (int64_t)(range->end - end)) : 0);
    range->end = end;
    set_resident(range, now);
    return (struct recounted){MAX(now - before, 0), range->kind == MAPPING_ARENA && !before && now ? range->start : 0};
}

void ranges_hand_over(uintptr_t start, const uint64_t *frames, unsigned depth) {
    for (struct range *range = ranges; range < ranges + range_count; range++) {
        if (range->start != start)
            continue;
        struct weighed_stack sample = {.bytes = range->holding.bytes, .objects = 1, .depth = depth, .frames = frames};
        blocks_release(&range->holding);
        range->holding = blocks_hold(&sample);
    }
}
