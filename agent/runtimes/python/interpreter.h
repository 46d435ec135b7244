/* interpreter.h: what is known of this process's CPython. It is filled in once, before the first sample. */
#pragma once

#include "agent/runtimes/python/layout.h"
#include "agent/unwind/modules.h"

#pragma GCC visibility push(hidden)

struct code_range {
    uintptr_t start, size;
};

static inline bool code_range_holds(struct code_range range, uintptr_t pc) {
    return pc - range.start < range.size;
}

extern struct python {
    struct python_layout layout;
    uintptr_t runtime, code_type, function_type;
    void *(*own_state)(void);  /* PyGILState_GetThisThreadState, which only reads a pthread key */
    void *(*gil_holder)(void); /* _PyThreadState_UncheckedGet, which reads a variable: from 3.12 the thread's own */
    void *(*main_interpreter)(void); /* PyInterpreterState_Main, which only reads a variable */
    unsigned module, libc;           /* places in module_table */
    uint64_t module_serial;
    struct code_range evaluator, gil_wait;
} python;

/* False if there is none, or if it cannot be read, which is then reported. */
bool python_find(void);

bool python_may_have_several_gils(void);
/* False once an embedding program has unloaded it. Signal-safe. */
bool python_is_loaded(struct prober *prober);

#pragma GCC visibility pop
