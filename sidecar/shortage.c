#include "sidecar/shortage.h"

#include <stdatomic.h>
#include <sys/mman.h>

#include "common/clock.h"

static const struct {
    int64_t told_for;
    const char *what;
} SHORTAGES[SHORTAGE_COUNT] = {
    [SHORTAGE_HELD_PROCESSES] = {60 * SECOND, "new processes wait unprofiled, and profiles may be lost or cut short"},
    [SHORTAGE_ENDED_WORKER] = {3600 * SECOND, "its worker was ended to keep the pod Ready, and open windows were lost"},
};

static _Atomic int64_t *told_until; /* for each shortage */

void shortage_share(void) {
    void *page =
        mmap(NULL, SHORTAGE_COUNT * sizeof(int64_t), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    told_until = page == MAP_FAILED ? NULL : page;
}

void shortage_note(enum shortage shortage) {
    if (told_until)
        told_until[shortage] = clock_steady() + SHORTAGES[shortage].told_for;
}

void shortage_report(struct health *health, enum cause *held) {
    struct problem problem = {.cause = CAUSE_NONE};
    for (enum shortage shortage = 0; told_until && shortage < SHORTAGE_COUNT; shortage++) /* the worst is last */
        if (clock_steady() < told_until[shortage])
            problem_set(&problem, CAUSE_LOW_MEMORY,
                        "The sidecar is short of memory, so %s. Raise podprof.dev/sidecar-memory.",
                        SHORTAGES[shortage].what);
    health_report(health, held, &problem);
}
