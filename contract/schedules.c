#include "contract/schedules.h"

const struct schedule_facts schedule_kinds[SCHEDULE_KIND_COUNT] = {
    [SCHEDULE_SERVER] = {.name = "server", .needs_turns = true, .repeats = true},
    [SCHEDULE_LOCAL] = {.name = "local", .repeats = true},
    [SCHEDULE_WHOLE_RUN] = {.name = "whole-run"},
};

const char *schedule_name_at(size_t index) {
    return index < SCHEDULE_KIND_COUNT ? schedule_kinds[index].name : NULL;
}
