#include "agent/runtimes/node/ending.h"

#include "agent/core/link.h"
#include "agent/samplers/heap/heap.h"

enum { MAX_TRIES = 64 };

/* Both are the main thread's. */
static unsigned tries_left;
static bool is_watching;

static struct {
    void (*interrupt)(void *isolate, void (*callback)(void *isolate, void *data), void *data);
    void *(*context)(void *isolate);
    void *(*environment)(void *context);
    void (*at_exit)(void *environment, void (*callback)(void *data), void *data);
} api;

static void on_ending(void *unused) {
    (void)unused;
    heap_freeze();
}

static void on_script(void *isolate, void *unused) {
    void *context = api.context(isolate), *environment = context ? api.environment(context) : NULL;
    if (!environment || is_watching)
        return;
    is_watching = true;
    api.at_exit(environment, on_ending, unused);
}

void node_ending_prepare(void) {
    api.interrupt = link_find("_ZN2v87Isolate16RequestInterruptEPFvPS0_PvES2_");
    api.context = link_find("_ZN2v87Isolate17GetCurrentContextEv");
    api.environment = link_find("_ZN4node21GetCurrentEnvironmentEN2v85LocalINS0_7ContextEEE");
    api.at_exit = link_find("_ZN4node6AtExitEPNS_11EnvironmentEPFvPvES2_");
    tries_left = api.interrupt && api.context && api.environment && api.at_exit ? MAX_TRIES : 0;
}

void node_watch_for_ending(void *isolate) {
    if (thread_self->tid != agent_process.pid || is_watching || !tries_left)
        return;
    tries_left--;
    api.interrupt(isolate, on_script, NULL);
}
