#include "agent/launcher/go/goroutine.h"

#include <string.h>

enum { KNOWN_FUNCTIONS = 251 };

/* The runtime's numbers, which it keeps from release to release. */
enum { IDLE, RUNNABLE, RUNNING, IN_CALL, WAITING, DEAD = 6, PREEMPTED = 9, LEAKED, DEAD_EXTRA, BEING_SCANNED = 0x1000 };

enum owner { OWNER_APP, OWNER_RUNTIME, OWNER_FINALIZERS /* the app's, while it runs one */ };

static struct {
    const struct go_layout *layout;
    struct known_function {
        uint64_t address;
        enum owner owner;
    } functions[KNOWN_FUNCTIONS];
} known;

void goroutines_start(const struct go_layout *layout) {
    memset(&known, 0, sizeof known);
    known.layout = layout;
}

static bool is_among(const char *text, const char *const *texts) {
    while (*texts && strcmp(text, *texts) != 0)
        texts++;
    return *texts;
}

const char *goroutine_reason(const struct goroutine *goroutine) {
    bool has_one = goroutine->state == GOROUTINE_WAITING && goroutine->reason < GO_MAX_REASONS;
    return has_one ? known.layout->reasons[goroutine->reason] : "";
}

bool goroutine_waits_for_lock(const struct goroutine *goroutine) {
    static const char *const LOCKS[] = {"sync.Mutex.Lock", "sync.RWMutex.Lock", "sync.RWMutex.RLock", NULL};
    return is_among(goroutine_reason(goroutine), LOCKS);
}

/* By the function that it began with, as Go's own profile decides. */
static enum owner find_owner(const struct app *app, uint64_t address) {
    static const char *const RUN_THE_APP[] = {"runtime.main", "runtime.corostart", NULL};
    static const char *const RUN_FINALIZERS[] = {"runtime.runfinq", "runtime.runFinalizers", "runtime.runCleanups",
                                                 NULL};
    struct go_function function;
    if (!go_table_function(&app->go.table, address - known.layout->bias, &function, &(uint32_t){0}))
        return OWNER_APP;
    const char *name = go_program_name(&app->go, function.name);
    if (is_among(name, RUN_FINALIZERS))
        return OWNER_FINALIZERS;
    return go_name_is_the_runtimes(name) && !is_among(name, RUN_THE_APP) ? OWNER_RUNTIME : OWNER_APP;
}

static bool is_the_apps(const struct app *app, const struct goroutine *goroutine) {
    static const char *const NO_FINALIZER_DUE[] = {"finalizer wait", "cleanup wait", NULL};
    struct known_function *function = &known.functions[goroutine->function % KNOWN_FUNCTIONS];
    if (function->address != goroutine->function)
        *function = (struct known_function){goroutine->function, find_owner(app, goroutine->function)};
    if (function->owner == OWNER_FINALIZERS)
        return goroutine->state != GOROUTINE_RUNNABLE && !is_among(goroutine_reason(goroutine), NO_FINALIZER_DUE);
    return function->owner == OWNER_APP;
}

static enum goroutine_state state_of(uint32_t status) {
    switch (status & ~(uint32_t)BEING_SCANNED) {
    case IDLE:
    case DEAD:
    case DEAD_EXTRA:
        return GOROUTINE_ABSENT;
    case RUNNING:
        return GOROUTINE_RUNNING;
    case RUNNABLE:
    case PREEMPTED:
        return GOROUTINE_RUNNABLE;
    case IN_CALL:
        return GOROUTINE_IN_CALL;
    case WAITING:
    case LEAKED:
        return GOROUTINE_WAITING;
    default:
        return GOROUTINE_MOVING;
    }
}

static uint64_t field(const uint8_t *bytes, size_t offset, size_t size) {
    uint64_t value = 0;
    memcpy(&value, bytes + offset, size);
    return value;
}

struct goroutine goroutine_read(const struct app *app, uint64_t address, memory_reader *read) {
    const __typeof__(known.layout->at) *at = &known.layout->at;
    struct goroutine goroutine = {.address = address};
    uint8_t bytes[GO_MAX_GOROUTINE_BYTES];
    if (!read(app, address, bytes, at->end))
        return goroutine;
    memcpy(&goroutine.start, bytes, sizeof goroutine.start);
    goroutine.state = state_of((uint32_t)field(bytes, at->status, sizeof(uint32_t)));
    goroutine.id = field(bytes, at->id, sizeof goroutine.id);
    goroutine.function = field(bytes, at->start, sizeof goroutine.function);
    goroutine.labels = field(bytes, at->labels, sizeof goroutine.labels);
    goroutine.reason = bytes[at->reason];
    goroutine.turns = bytes[at->turns];
    bool is_in_call = goroutine.state == GOROUTINE_IN_CALL;
    goroutine.sp = is_in_call ? field(bytes, at->call_sp, sizeof goroutine.sp) : goroutine.start.saved_sp;
    goroutine.pc = is_in_call ? field(bytes, at->call_pc, sizeof goroutine.pc) : goroutine.start.saved_pc;
    if (goroutine.start.self != address || (goroutine.state != GOROUTINE_ABSENT && !is_the_apps(app, &goroutine)))
        goroutine.state = GOROUTINE_ABSENT;
    return goroutine;
}
