/* After a peak most slots are empty, and would use up the looks. So the slots that were seen in use in this window are
 * listed and get most of each look. The others get the rest, which finds new goroutines and keeps the totals fair. */
#include "agent/launcher/go/survey.h"

#include <string.h>
#include <sys/param.h>

#include "agent/launcher/go/pages.h"
#include "agent/launcher/go/slots.h"
#include "agent/launcher/go/stacks.h"

enum { MAX_LISTED = 4096, MAX_SEARCHED = 128 * 1024 };
enum { LOOK_COST_NS = 80 * 1000, FEWEST_VISITS = 8, MOST_VISITS = 1024, UNLISTED_SHARE = 4, AVERAGED_LOOKS = 8 };

static struct {
    int64_t visit_cost;
    uint64_t listed_cursor, unlisted_cursor;
    bool has_list; /* not with so many goroutines that empty slots do no harm */
    size_t listed_count;
    uint64_t listed[MAX_LISTED]; /* addresses, which never change */
    uint8_t is_listed[MAX_SEARCHED / 8];
} survey;

struct look {
    struct app *app;
    unsigned types;
    int64_t elapsed;
};

static bool is_listed(uint64_t slot) {
    return survey.has_list && slot < MAX_SEARCHED && survey.is_listed[slot / 8] & 1U << slot % 8;
}

static void list_if_present(uint64_t slot, const struct goroutine *goroutine) {
    if (goroutine->state == GOROUTINE_ABSENT || slot >= MAX_SEARCHED || survey.listed_count == MAX_LISTED)
        return;
    survey.is_listed[slot / 8] |= 1U << slot % 8;
    survey.listed[survey.listed_count++] = goroutine->address;
}

void survey_begin(const struct app *app, const struct go_layout *layout) {
    struct slots slots = slots_now(app, layout);
    survey.listed_count = 0;
    memset(survey.is_listed, 0, sizeof survey.is_listed);
    pages_forget();
    for (uint64_t slot = 0; slot < MIN(slots.count, MAX_SEARCHED) && survey.listed_count < MAX_LISTED; slot++) {
        const struct goroutine goroutine = slots_read(app, slots, slot, pages_read);
        list_if_present(slot, &goroutine);
    }
}

/* It is one of `visits` from a crowd of that size. */
static void visit(const struct look *look, struct goroutine goroutine, uint64_t crowd, uint64_t visits) {
    stacks_add(look->app, goroutine, look->types,
               (struct record){.amount = (uint64_t)((double)look->elapsed * (double)crowd / (double)visits),
                               .count = (uint32_t)((crowd + visits / 2) / visits)});
}

/* Steps of the golden ratio spread evenly over a crowd of any size, so all get about as many visits. */
static uint64_t choose(uint64_t *cursor, uint64_t turn, uint64_t crowd, uint64_t visits) {
    *cursor += UINT64_C(0x9e3779b97f4a7c15);
    return visits == crowd ? turn : (*cursor >> 32) * crowd >> 32;
}

static uint64_t visit_listed(const struct look *look, uint64_t allowance) {
    uint64_t crowd = survey.listed_count, visits = MIN(crowd, allowance);
    for (uint64_t turn = 0; turn < visits; turn++) {
        uint64_t address = survey.listed[choose(&survey.listed_cursor, turn, crowd, visits)];
        visit(look, goroutine_read(look->app, address, app_read), crowd, visits);
    }
    return visits;
}

/* Returns how many were read. */
static uint64_t visit_unlisted(const struct look *look, struct slots slots, uint64_t allowance) {
    uint64_t visits = MIN(slots.count, allowance), chosen[MOST_VISITS], count = 0;
    for (uint64_t turn = 0; turn < visits; turn++) {
        chosen[count] = choose(&survey.unlisted_cursor, turn, slots.count, visits);
        count += !is_listed(chosen[count]);
    }
    for (uint64_t i = 0; i < count; i++) {
        const struct goroutine goroutine = slots_read(look->app, slots, chosen[i], app_read);
        visit(look, goroutine, slots.count, visits);
        if (!is_listed(chosen[i]))
            list_if_present(chosen[i], &goroutine);
    }
    return count;
}

void survey_look(struct app *app, const struct go_layout *layout, unsigned types, int64_t elapsed) {
    const struct look look = {app, types, elapsed};
    int64_t before = clock_now(CLOCK_THREAD_CPUTIME_ID);
    uint64_t allowance =
        survey.visit_cost ? MIN(MAX(LOOK_COST_NS / survey.visit_cost, FEWEST_VISITS), MOST_VISITS) : FEWEST_VISITS;
    survey.has_list = survey.listed_count < MAX_LISTED;
    uint64_t visits = survey.has_list ? visit_listed(&look, allowance - allowance / UNLISTED_SHARE) : 0;
    visits += visit_unlisted(&look, slots_now(app, layout), allowance - visits);
    /* Last, since a stop takes time, and ends just when the app has had a CPU. Later states would not be typical. */
    stacks_catch_running(app);
    int64_t cost = (clock_now(CLOCK_THREAD_CPUTIME_ID) - before) / (int64_t)MAX(visits, 1);
    survey.visit_cost += survey.visit_cost ? (cost - survey.visit_cost) / AVERAGED_LOOKS : cost;
}
