#include "agent/launcher/go/stacks.h"

#include <stdio.h>

#include "agent/core/writer.h"
#include "agent/launcher/go/batch.h"
#include "agent/launcher/go/labels.h"
#include "agent/launcher/sampler.h"

enum { TRIES = 3, MAX_RUNNING = 256 };

struct entry {
    struct goroutine goroutine;
    unsigned types; /* none once it is added */
    struct record weight;
};

static struct {
    const struct go_layout *layout;
    /* Places in the segment, once they are used. */
    uint32_t reason_names[GO_MAX_REASONS], runnable_name, in_call_name, running_name, lost_name;
} known;

static struct {
    size_t count;
    pid_t threads[MAX_RUNNING];
    struct entry entries[MAX_RUNNING];
} running;

void stacks_start(const struct go_layout *layout) {
    memset(&known, 0, sizeof known);
    known.layout = layout;
}

static void add(const struct app *app, struct entry *entry, uint64_t *frames, size_t depth) {
    static const enum record_type RECORD_OF[PROFILE_TYPE_COUNT] = {
        [PROFILE_WALL] = RECORD_WALL, [PROFILE_CONTENTION] = RECORD_CONTENTION, [PROFILE_THREADS] = RECORD_THREADS};
    if (!goroutine_waits_for_lock(&entry->goroutine))
        entry->types &= ~PROFILE_BIT(PROFILE_CONTENTION);
    struct record record = entry->weight;
    record.depth = labels_add(app, entry->goroutine.labels, frames, depth);
    for (; entry->types; entry->types &= entry->types - 1) {
        record.type = RECORD_OF[__builtin_ctz(entry->types)];
        batch_add(app->segment, record, frames);
    }
}

static uint64_t bracketed(const struct app *app, uint32_t *name, const char *text) {
    char whole[GO_REASON_BYTES + sizeof "[]"];
    if (!*name)
        *name = segment_add_name(app->segment, whole, (size_t)snprintf(whole, sizeof whole, "[%s]", text), "", 0, 0);
    return frame_make(FRAME_NAMED, *name, 0);
}

/* ---- Running ---- */

static void add_caught(struct app *app, size_t index, const struct snapshot *snapshot) {
    struct entry *entry = &running.entries[index];
    uint64_t frames[STACK_MAX_DEPTH];
    if (snapshot->goroutine_address != entry->goroutine.address)
        return;
    entry->goroutine.labels = snapshot->labels;
    add(app, entry, frames, go_unwind(snapshot, app, frames));
}

/* Its thread has gone on to another goroutine. Where this one waits by now is no stand-in for where it ran, so only how
 * it began is shown. */
static void add_missed(const struct app *app, struct entry *entry) {
    uint64_t frames[STACK_MAX_DEPTH], function = entry->goroutine.function;
    size_t depth = 0;
    frames[depth++] = bracketed(app, &known.running_name, "running, no stack");
    const struct app_module *module = app_module_at(app, function);
    if (module)
        frames[depth++] = frame_make(FRAME_NATIVE, module->name, function - module->bias);
    add(app, entry, frames, depth);
}

void stacks_catch_running(struct app *app) {
    if (running.count)
        sampler_catch(app, running.threads, running.count, add_caught);
    for (struct entry *entry = running.entries; entry < running.entries + running.count; entry++)
        if (entry->types)
            add_missed(app, entry);
    running.count = 0;
}

static void keep_running(struct app *app, struct entry *entry) {
    uint64_t thread = entry->goroutine.start.thread,
             id = thread ? app_word(app, thread + known.layout->at.thread_id) : 0;
    /* In a pid namespace of the app's own, the number is some other process's. */
    if (!id || id > INT32_MAX || system_call(SYS_tgkill, app->pid, id, 0) != 0) {
        add_missed(app, entry);
        return;
    }
    running.threads[running.count] = (pid_t)id;
    running.entries[running.count++] = *entry;
    if (running.count == MAX_RUNNING)
        stacks_catch_running(app);
}

/* ---- Parked ---- */

static uint64_t frame_of_wait(const struct app *app, const struct goroutine *goroutine) {
    if (goroutine->state == GOROUTINE_RUNNABLE)
        return bracketed(app, &known.runnable_name, "runnable");
    if (goroutine->state == GOROUTINE_IN_CALL)
        return bracketed(app, &known.in_call_name, "syscall");
    if (!*goroutine_reason(goroutine))
        return bracketed(app, &known.reason_names[0], "waiting");
    return bracketed(app, &known.reason_names[goroutine->reason], goroutine_reason(goroutine));
}

static bool has_not_moved(const struct goroutine *before, const struct goroutine *after) {
    return before->state == after->state && before->id == after->id && before->turns == after->turns &&
           before->sp == after->sp && before->pc == after->pc && before->start.stack_high == after->start.stack_high;
}

/* The copy is good if the goroutine is the same after it as before. */
static size_t frames_of_parked(struct app *app, struct goroutine *goroutine, uint64_t *frames) {
    static struct snapshot snapshot;
    const struct goroutine before = *goroutine;
    bool is_on_its_stack = before.sp >= before.start.stack_low && before.sp < before.start.stack_high;
    bool can_be_copied = is_on_its_stack && before.state != GOROUTINE_MOVING;
    if (can_be_copied)
        stack_copy_take(&snapshot.goroutine, app, before.sp, before.start.stack_high);
    *goroutine = goroutine_read(app, before.address, app_read);
    if (!can_be_copied || !has_not_moved(&before, goroutine))
        return 0;
    snapshot.goroutine_pc = before.pc;
    snapshot.goroutine_sp = before.sp;
    frames[0] = frame_of_wait(app, goroutine);
    return 1 + go_unwind_parked(&snapshot, app, frames + 1, STACK_MAX_DEPTH - 1);
}

void stacks_add(struct app *app, struct goroutine goroutine, unsigned types, struct record weight) {
    struct entry entry = {goroutine, types, weight};
    uint64_t frames[STACK_MAX_DEPTH];
    size_t depth = 0;
    sampler_let_go();
    for (unsigned tries = 0; tries < TRIES && !depth; tries++) {
        bool is_wanted = types != PROFILE_BIT(PROFILE_CONTENTION) || goroutine_waits_for_lock(&entry.goroutine);
        if (entry.goroutine.state == GOROUTINE_ABSENT || !is_wanted)
            return;
        if (entry.goroutine.state == GOROUTINE_RUNNING) {
            keep_running(app, &entry);
            return;
        }
        depth = frames_of_parked(app, &entry.goroutine, frames);
    }
    if (!depth)
        frames[depth++] = bracketed(app, &known.lost_name, "lost");
    add(app, &entry, frames, depth);
}
