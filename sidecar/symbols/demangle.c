#include "sidecar/symbols/demangle.h"

#include <libiberty/demangle.h>
#include <setjmp.h>
#include <signal.h>
#include <string.h>
#include <sys/param.h>

#include "common/cleanup.h"
#include "common/clock.h"

#define WATCHDOG_TICK (25 * MILLISECOND)
enum { FINISHED, CUT_SHORT, TIMED_OUT };

/* A short name can keep libiberty busy for years, and the only way to stop it is to jump out. */
static sigjmp_buf escape;
static volatile sig_atomic_t running, ticks;

struct output {
    char *text;
    size_t length;
    bool may_escape; /* the Rust demangler may hold memory while it prints */
};

/* The first tick only asks `append` to leave, which is a safe place. A second one finds a loop that prints nothing,
 * and such a loop allocates nothing either. */
static void on_tick(int number UNUSED) {
    if (running && ++ticks > 1)
        siglongjmp(escape, TIMED_OUT);
}

static void append(const char *text, size_t length, void *context) {
    struct output *output = context;
    size_t count = MIN(length, DEMANGLED_MAX_BYTES - 1 - output->length);
    if (count) /* an empty Rust name comes as NULL */
        memcpy(output->text + output->length, text, count);
    output->text[output->length += count] = '\0';
    if (count < length)
        memcpy(output->text + output->length - 3, "...", 4);
    if (ticks)
        siglongjmp(escape, TIMED_OUT);
    if (count < length && output->may_escape)
        siglongjmp(escape, CUT_SHORT);
}

static bool run_demanglers(const char *name, char *out) {
    /* Rust's older names are valid C++ too, so Rust goes first. */
    if (rust_demangle_callback(name, 0, append, &(struct output){.text = out}))
        return true;
    /* Its own limit refuses every name over 1 KiB. Ours, SYMBOL_MAX_NAME, bounds the recursion as well. */
    return name[1] == 'Z' && cplus_demangle_v3_callback(name, DMGL_NO_RECURSE_LIMIT, append,
                                                        &(struct output){.text = out, .may_escape = true});
}

static bool start_watchdog(timer_t *timer) {
    static bool installed;
    struct sigaction action = {.sa_handler = on_tick, .sa_flags = SA_RESTART | SA_NODEFER};
    installed = installed || sigaction(SIGVTALRM, &action, NULL) == 0;
    struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SIGVTALRM, ._sigev_un._tid = gettid()};
    struct itimerspec period = {{0, WATCHDOG_TICK}, {0, WATCHDOG_TICK}};
    if (!installed || timer_create(CLOCK_THREAD_CPUTIME_ID, &event, timer) != 0)
        return false;
    timer_settime(*timer, 0, &period, NULL);
    return true;
}

/* Leaves `out` empty if the name is not a mangled one after all. */
static bool demangle_in_time(const char *name, char *out) {
    timer_t timer;
    if (!start_watchdog(&timer))
        return true;
    ticks = 0;
    switch (sigsetjmp(escape, 0)) {
    case FINISHED:
        running = true;
        if (!run_demanglers(name, out))
            out[0] = '\0';
        break;
    case TIMED_OUT:
        out[0] = '\0';
        break;
    default:
        break;
    }
    running = false;
    timer_delete(timer);
    return !ticks;
}

static size_t length_without_suffix(const char *name) {
    static const char *const SUFFIXES[] = {"cold", "part", "isra", "constprop", "lto_priv", "llvm", "localalias"};
    for (const char *dot = name; *dot && (dot = strchr(dot + 1, '.'));) {
        size_t length = strcspn(dot + 1, ".");
        for (size_t i = 0; i < COUNT_OF(SUFFIXES); i++)
            if (strlen(SUFFIXES[i]) == length && memcmp(dot + 1, SUFFIXES[i], length) == 0)
                return (size_t)(dot - name);
    }
    return strlen(name);
}

bool symbol_demangle(const char *name, char out[DEMANGLED_MAX_BYTES]) {
    out[0] = '\0';
    bool in_time = name[0] != '_' || (name[1] != 'Z' && name[1] != 'R') || demangle_in_time(name, out);
    if (!out[0]) {
        ticks = 0;
        append(name, length_without_suffix(name), &(struct output){.text = out});
    }
    return in_time;
}
