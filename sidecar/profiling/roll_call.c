#include "sidecar/profiling/roll_call.h"

#include <string.h>

struct roll_entry {
    uint32_t stack;
    uint64_t amount;
};

static void end_list(struct roll_call *roll_call) {
    size_t count = roll_call->count - roll_call->whole_count;
    if (count)
        memmove(roll_call->entries, roll_call->entries + roll_call->whole_count, count * sizeof *roll_call->entries);
    roll_call->whole_count = roll_call->count = count;
    roll_call->whole_unlisted = roll_call->unlisted;
    roll_call->unlisted = 0;
}

static bool make_room(struct roll_call *roll_call, struct tally *tally) {
    const size_t size = sizeof *roll_call->entries;
    return roll_call->count < roll_call->capacity ||
           (tally_afford(tally, (roll_call->capacity + 1) * size) &&
            array_reserve(&roll_call->entries, &roll_call->capacity, roll_call->count + 1, size));
}

void roll_call_record(struct roll_call *roll_call, struct tally *tally, struct process *process,
                      const struct record *record, const struct process_stack *stack) {
    if (!stack->depth)
        end_list(roll_call);
    else if (make_room(roll_call, tally))
        roll_call->entries[roll_call->count++] =
            (struct roll_entry){tally_stack(tally, process, stack->frames, stack->depth, 0), record->amount};
    else
        roll_call->unlisted += record->amount;
}

void roll_call_finish(const struct roll_call *roll_call, struct tally *tally) {
    for (size_t i = 0; i < roll_call->whole_count; i++)
        tally_add(tally, roll_call->entries[i].stack, 0, roll_call->entries[i].amount);
    tally_add(tally, tally_marker(tally, MARKER_OVER_BUDGET), 0, roll_call->whole_unlisted);
}

void roll_call_release(struct roll_call *roll_call) {
    free(roll_call->entries);
    *roll_call = (struct roll_call){0};
}
