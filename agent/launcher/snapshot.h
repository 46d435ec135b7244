/* snapshot.h: what is copied from a thread while it is stopped, and the stack that is worked out once it runs again.
 * go/ and native/ each have a way to do both. */
#pragma once

#include <string.h>
#include <sys/param.h>

#include "agent/arch/tracee.h"
#include "agent/launcher/app.h"

/* Of each stack. What is deeper shows as truncated. */
enum { SNAPSHOT_STACK_BYTES = 64 * 1024 };

struct stack_copy {
    uint64_t start;
    size_t size;
    char bytes[SNAPSHOT_STACK_BYTES];
};

struct snapshot {
    struct tracee_registers registers;
    struct stack_copy running;
    /* While Go's runtime or C code works for a goroutine on the thread's own stack: the goroutine's stack, and where
     * it left off (or 0). */
    struct stack_copy goroutine;
    uint64_t goroutine_pc, goroutine_sp;
    uint64_t goroutine_address, labels; /* of the app's goroutine that the thread runs or works for; or 0 */
};

static inline void stack_copy_take(struct stack_copy *copy, const struct app *app, uint64_t start, uint64_t end) {
    size_t size = MIN(end - start, sizeof copy->bytes);
    ssize_t count = start <= INT64_MAX ? pread(app->memory, copy->bytes, size, (off_t)start) : 0;
    copy->start = start;
    copy->size = count > 0 ? (size_t)count : 0;
}

static inline bool stack_copy_read(const struct stack_copy *copy, uint64_t address, void *out, size_t size) {
    if (copy->size < size || address - copy->start > copy->size - size)
        return false;
    memcpy(out, copy->bytes + (address - copy->start), size);
    return true;
}

/* These fill in all but the registers. They only read the app's memory, so that the stop is short and never waits for
 * a disk. */
void go_take_snapshot(struct snapshot *snapshot, const struct app *app);
void native_take_snapshot(struct snapshot *snapshot, const struct app *app);

/* These write up to STACK_MAX_DEPTH frames, and return how many. */
size_t go_unwind(const struct snapshot *snapshot, struct app *app, uint64_t *frames);
size_t native_unwind(const struct snapshot *snapshot, struct app *app, uint64_t *frames);
/* For a goroutine that is on no thread: only its own stack and place are filled in. */
size_t go_unwind_parked(const struct snapshot *snapshot, struct app *app, uint64_t *frames, size_t capacity);
