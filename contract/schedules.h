/* schedules.h: the ways of deciding when a profile is taken, and what each is called. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum schedule_kind { SCHEDULE_SERVER, SCHEDULE_LOCAL, SCHEDULE_WHOLE_RUN, SCHEDULE_KIND_COUNT };

struct schedule_facts {
    const char *name;
    bool needs_turns; /* from the back end */
    bool repeats;     /* one that does not gives nothing before shutdown, so the chart does not offer it */
};

extern const struct schedule_facts schedule_kinds[SCHEDULE_KIND_COUNT];

/* NULL past the last. */
const char *schedule_name_at(size_t index);
