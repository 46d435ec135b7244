/* Finds a stopped thread's goroutine, and so the bounds of the stacks to copy. */
#include "agent/launcher/snapshot.h"

#include "agent/launcher/go/goroutine_start.h"
#include "agent/launcher/go/labels.h"

enum { STACK_TOP_SLACK = 256 }; /* for a thread that C started, Go only estimates the top */
enum { UNKNOWN_STACK_BYTES = 16 * 1024, THREAD_LOCAL_WORDS = 256 };

/* The start of the runtime's `m`. Its current goroutine is one of two words, by release. */
struct go_thread {
    uint64_t system_goroutine, others[22], current[2];
};

static bool read_goroutine(const struct app *app, uint64_t address, struct goroutine_start *goroutine) {
    return app_read(app, address, goroutine, sizeof *goroutine) && goroutine->self == address && goroutine->thread;
}

static bool holds(const struct goroutine_start *goroutine, uint64_t sp) {
    return sp >= goroutine->stack_low && sp < goroutine->stack_high;
}

/* Go code has its goroutine in a register. Assembly and C may not, but a thread-local word always does: the last one,
 * unless the program's C code has such words too. */
static bool find_goroutine(const struct app *app, const struct tracee_registers *registers,
                           struct goroutine_start *found) {
    static size_t words_back = 1; /* where it was last proved to be */
    static uint32_t generation;
    if (generation != app->generation)
        words_back = 1;
    generation = app->generation;
    uint64_t words[THREAD_LOCAL_WORDS];
    if (read_goroutine(app, registers->goroutine, found) && holds(found, registers->frame.sp))
        return true;
    if (app_read(app, registers->thread_pointer - 8 * words_back, words, 8) && read_goroutine(app, words[0], found))
        return true;
    if (!app_read(app, registers->thread_pointer - sizeof words, words, sizeof words))
        return false;
    for (size_t back = 1; back <= THREAD_LOCAL_WORDS; back++) {
        if (read_goroutine(app, words[THREAD_LOCAL_WORDS - back], found)) {
            /* In a signal handler the right word fails the check, and the search runs on to the thread's system
             * goroutine. Only the one whose stack is in use proves where the word is. */
            if (holds(found, registers->frame.sp))
                words_back = back;
            return true;
        }
    }
    return false;
}

/* Where `running` is the thread's own stack, copies that of the goroutine for which it works. */
static void copy_waiting_goroutine(struct snapshot *snapshot, const struct app *app,
                                   const struct goroutine_start *running) {
    struct go_thread thread;
    struct goroutine_start waiting;
    if (!app_read(app, running->thread, &thread, sizeof thread) || thread.system_goroutine != running->self)
        return;
    snapshot->goroutine_address = 0;
    for (size_t i = 0; i < 2; i++) {
        if (read_goroutine(app, thread.current[i], &waiting) && waiting.thread == running->thread &&
            holds(&waiting, waiting.saved_sp)) {
            snapshot->goroutine_address = waiting.self;
            snapshot->goroutine_pc = waiting.saved_pc;
            snapshot->goroutine_sp = waiting.saved_sp;
            stack_copy_take(&snapshot->goroutine, app, waiting.saved_sp, waiting.stack_high);
            return;
        }
    }
}

static void copy_stacks(struct snapshot *snapshot, const struct app *app) {
    uint64_t sp = snapshot->registers.frame.sp;
    snapshot->goroutine.size = snapshot->goroutine_pc = snapshot->goroutine_sp = 0;
    struct goroutine_start goroutine;
    bool found = find_goroutine(app, &snapshot->registers, &goroutine);
    snapshot->goroutine_address = found ? goroutine.self : 0;
    if (found && holds(&goroutine, sp)) {
        stack_copy_take(&snapshot->running, app, sp, goroutine.stack_high + STACK_TOP_SLACK);
        copy_waiting_goroutine(snapshot, app, &goroutine);
        return;
    }
    stack_copy_take(&snapshot->running, app, sp, sp + UNKNOWN_STACK_BYTES);
    /* A call into the vDSO borrows the thread's stack, and the goroutine does not note where it left off. */
    if (found && goroutine.stack_low < goroutine.stack_high) {
        uint64_t size = MIN(goroutine.stack_high - goroutine.stack_low, SNAPSHOT_STACK_BYTES);
        stack_copy_take(&snapshot->goroutine, app, goroutine.stack_high - size, goroutine.stack_high);
    }
}

void go_take_snapshot(struct snapshot *snapshot, const struct app *app) {
    copy_stacks(snapshot, app);
    snapshot->labels = labels_of(app, snapshot->goroutine_address);
}
