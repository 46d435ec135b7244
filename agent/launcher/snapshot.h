/* snapshot.h: what is copied from a thread while it is stopped, and the stack that is worked out once it runs again. */
#pragma once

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
    uint64_t pc, sp, fp;
    struct stack_copy running;
    /* While the runtime or C code works for a goroutine on the thread's own stack: the goroutine's stack, and where
     * it left off (or 0). */
    struct stack_copy goroutine;
    uint64_t goroutine_pc, goroutine_sp;
};

/* Only reads the app's memory, so that the stop is short and never waits for a disk. */
void snapshot_take(struct snapshot *snapshot, const struct app *app, const struct tracee_registers *registers);
/* Writes up to STACK_MAX_DEPTH frames, and returns how many. */
size_t snapshot_unwind(const struct snapshot *snapshot, struct app *app, uint64_t *frames);
