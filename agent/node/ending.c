#include "agent/node/ending.h"

#include "agent/heap.h"
#include "agent/link.h"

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

/* The environment exists by the time that JavaScript runs. */
static void on_first_script(void *isolate, void *unused) {
    void *context = api.context(isolate), *environment = context ? api.environment(context) : NULL;
    if (environment)
        api.at_exit(environment, on_ending, unused);
}

void node_watch_for_ending(void *isolate) {
    api.interrupt = link_find("_ZN2v87Isolate16RequestInterruptEPFvPS0_PvES2_");
    api.context = link_find("_ZN2v87Isolate17GetCurrentContextEv");
    api.environment = link_find("_ZN4node21GetCurrentEnvironmentEN2v85LocalINS0_7ContextEEE");
    api.at_exit = link_find("_ZN4node6AtExitEPNS_11EnvironmentEPFvPvES2_");
    if (api.interrupt && api.context && api.environment && api.at_exit)
        api.interrupt(isolate, on_first_script, NULL);
}
