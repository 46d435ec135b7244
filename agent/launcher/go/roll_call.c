/* Of too many goroutines, one in each group is read at random, and counts for the group. */
#include "agent/launcher/go/roll_call.h"

#include <stdlib.h>
#include <sys/param.h>

#include "agent/core/writer.h"
#include "agent/launcher/go/batch.h"
#include "agent/launcher/go/pages.h"
#include "agent/launcher/go/slots.h"
#include "agent/launcher/go/stacks.h"
#include "agent/launcher/sampler.h"

enum { MAX_STACKS = 8192, MAX_COUNTED = 128 * 1024, MAX_NAPS = 400 };

/* Only a whole list is true, so the sidecar is given some time to make room for the next batch. */
static void await_room(const struct segment_header *header, unsigned *naps_left) {
    enum { NAP_US = 2000 };
    for (; *naps_left && header->head - header->tail > RING_WORDS / 2; --*naps_left) {
        usleep(NAP_US);
        sampler_let_go();
    }
}

static uint64_t one_of(uint64_t count) {
    return (uint64_t)random() % count;
}

static uint64_t estimate_present(const struct app *app, struct slots slots) {
    uint64_t group = howmany(slots.count, MAX_COUNTED), present = 0;
    pages_forget();
    for (uint64_t first = 0; first < slots.count; first += group) {
        uint64_t size = MIN(group, slots.count - first);
        present += slots_read(app, slots, first + one_of(size), pages_read).state != GOROUTINE_ABSENT ? size : 0;
    }
    return present;
}

void roll_call_take(struct app *app, const struct go_layout *layout) {
    struct slots slots = slots_now(app, layout);
    uint64_t present = slots.count > MAX_STACKS ? estimate_present(app, slots) : slots.count;
    uint64_t group = MAX(howmany(present, MAX_STACKS), howmany(slots.count, MAX_COUNTED));
    unsigned naps_left = MAX_NAPS;
    pages_forget();
    for (uint64_t first = 0; first < slots.count; first += group) {
        uint64_t size = MIN(group, slots.count - first);
        await_room(&app->segment->header, &naps_left);
        struct goroutine goroutine = slots_read(app, slots, first + one_of(size), pages_read);
        stacks_add(app, goroutine, PROFILE_BIT(PROFILE_THREADS), (struct record){.amount = size});
        stacks_catch_running(app); /* by the end of a long list it would have moved on */
    }
    batch_flush(app->segment);
    if (slots_now(app, layout).count) /* or the app has ended meanwhile, and the last roll call stands */
        segment_push(app->segment, (struct record){.type = RECORD_THREADS}, NULL);
}
