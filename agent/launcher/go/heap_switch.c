#include "agent/launcher/go/heap_switch.h"

#include <fcntl.h>
#include <string.h>

#include "agent/core/writer.h"
#include "agent/exec/environment.h"

#define NO_MEMORY_TYPES "there are no `heap` or `alloc` profiles, as "
#define CURE_BY_IMPORT "; import runtime/pprof and call pprof.Lookup, which keeps Go's heap sampler on"

static bool sets_rate(const char *entry) {
    return strstr(entry_value(entry, "GODEBUG") ?: "", "memprofilerate=");
}

static const char *why_not_ours(const struct app *app, const struct go_variables *variables,
                                const struct go_layout *layout) {
    static const char APPS_CHOICE[] =
        NO_MEMORY_TYPES "the app's code or its GODEBUG has a say in "
                        "runtime.MemProfileRate, which is 0; set it to 524288 in the code";
    uint8_t is_off = 0;
    bool is_proved = go_layout_is_tested(layout) && variables->sampler_is_off &&
                     app_read(app, variables->sampler_is_off + layout->bias, &is_off, 1) && is_off <= 1;
    if (!is_proved)
        return NO_MEMORY_TYPES "podprof does not switch the heap sampler on in a Go release that it was not "
                               "tested with" CURE_BY_IMPORT;
    if (!is_off || proc_has_entry(app->pid, "/environ", '\0', sets_rate) ||
        go_variable_is_set_by_app(&app->go, variables->sampling_rate))
        return APPS_CHOICE;
    return NULL;
}

void heap_switch_examine(struct heap_switch *heap_switch, const struct app *app, const struct go_variables *variables,
                         const struct go_layout *layout) {
    const char *why_off = why_not_ours(app, variables, layout);
    *heap_switch = (struct heap_switch){variables->sampling_rate + layout->bias, !why_off, why_off};
}

/* A descriptor belongs to one program's memory. So if there has been no exec by the time that this one is open, it
 * cannot reach the next program. The two rates differ in one byte, so no thread sees a third. */
static bool write_rate(const struct app *app, uint64_t address, uint64_t rate) {
    int memory = open(proc_path(app->pid, "/mem").text, O_WRONLY | O_CLOEXEC);
    if (memory < 0)
        return false;
    bool is_written = !app_has_execd(app) && pwrite(memory, &rate, sizeof rate, (off_t)address) == sizeof rate;
    close(memory);
    return is_written;
}

void heap_switch_set(struct heap_switch *heap_switch, const struct app *app, bool on) {
    uint64_t wanted = on ? HEAP_PERIOD_BYTES : 0, opposite = on ? 0 : HEAP_PERIOD_BYTES, rate;
    if (!heap_switch->is_ours || !app_read(app, heap_switch->rate_at, &rate, sizeof rate) || rate == wanted)
        return;
    if (rate == opposite && write_rate(app, heap_switch->rate_at, wanted))
        return;
    heap_switch->is_ours = false;
    heap_switch->why_off = NO_MEMORY_TYPES "the launcher could not switch Go's heap sampler on" CURE_BY_IMPORT;
    if (!on)
        segment_report(app->segment,
                       "Go's heap sampler stays on, as the launcher may no longer write to the app, which "
                       "has most likely changed its user; a restart during the pause leaves it off");
}
