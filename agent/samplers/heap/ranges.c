#include "agent/samplers/heap/ranges.h"

#include "agent/core/agent.h"
#include "agent/core/room.h"
#include "agent/unwind/memory.h"

enum { MAX_RANGES = 4096 };

/* In no order. */
struct range {
    uintptr_t start, end;
    struct holding holding;
};
LARGE_TABLE(struct range, ranges, MAX_RANGES);

_Atomic unsigned range_count;

void ranges_empty(void) {
    range_count = 0;
}

void ranges_add(uintptr_t start, size_t size, const struct weighed_stack *sample) {
    if (range_count < MAX_RANGES)
        ranges[range_count++] = (struct range){start, start + size, blocks_hold(sample)};
    else
        agent_report("the heap profile is short of the truth: more than 4096 sampled mappings were live at once");
}

static uint64_t pages_for(uint64_t bytes) {
    return (bytes + PROBE_PAGE - 1) / PROBE_PAGE;
}

static uint64_t share_before(const struct range *range, uintptr_t at) {
    if (at >= range->end)
        return range->holding.bytes;
    uint64_t for_each_page = range->holding.bytes / pages_for(range->end - range->start);
    return for_each_page * ((at - range->start) / PROBE_PAGE);
}

/* Splits off the part from `at` on, with its share of the bytes. */
static struct range split(struct range *range, uintptr_t at) {
    uint64_t kept = share_before(range, at);
    struct range rest = {at, range->end, {range->holding.block, range->holding.bytes - kept}};
    range->end = at;
    range->holding.bytes = kept;
    return rest;
}

static void cut_out(struct range *range, uintptr_t start, uintptr_t end) {
    struct range gone = split(range, start > range->start ? start : range->start);
    struct range after = split(&gone, end < gone.end ? end : gone.end);
    blocks_release(&gone.holding);
    if (!range->holding.bytes)
        *range = ranges[--range_count];
    if (after.holding.bytes && range_count < MAX_RANGES)
        ranges[range_count++] = after;
    else
        blocks_release(&after.holding);
}

bool ranges_remove(uintptr_t start, size_t size) {
    uintptr_t end = pages_for(start + size) * PROBE_PAGE;
    bool found = false;
    /* Backwards, as a cut adds at the end and fills its gap from there. */
    for (unsigned index = range_count; index-- > 0;) {
        if (ranges[index].start < end && ranges[index].end > start) {
            cut_out(&ranges[index], start, end);
            found = true;
        }
    }
    return found;
}
