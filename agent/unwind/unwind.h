/* unwind.h: walks a native stack. It may interrupt any code, even malloc or the loader: it takes no lock that it would
 * wait for, allocates nothing, calls no unwinder of the app's, and reads only memory that it has proved readable. */
#pragma once

#include "agent/arch/native_frames.h"
#include "agent/arch/registers.h"
#include "agent/unwind/modules.h"
#include "contract/protocol.h"

/* A thread's stack.
 *
 *   top     +---------------+
 *   entry   | libc's start  |   known to be readable, so it is read without asking the kernel
 *           | the app       |
 *   proven  +---------------+
 *           :               :   probed when SP first gets here
 *   floor   +---------------+   where a probe failed, or 0. An SP below it is on some other stack */
struct stack_bounds {
    uintptr_t top;
    uintptr_t entry; /* the stack pointer of the libc code that called the thread's own */
    _Atomic uintptr_t proven, floor;
};

struct native_frame {
    uintptr_t pc; /* in a caller, the return address less one, which is inside the call */
    uintptr_t sp, fp;
    unsigned module; /* a place in module_table */
};

enum { RECENT_RULES = 128 };

/* Start from {0}. */
struct native_stack {
    unsigned depth;
    bool complete; /* it reached the thread's root; any other stack must be shown as truncated */
    /* Set by the caller. That thread could wake and free a fiber's stack between a probe and a read, so what lies off
     * its own stack is copied by the kernel, which takes a descriptor for the time being. */
    bool is_another_threads;
    /* A sample comes when the app has long since pushed the agent out of the CPU's caches. These few lines, with the
     * rules that this thread needed last, can be fetched all at once, unlike the scattered shared cache. */
    struct recent_rule {
        uintptr_t address;
        struct rule rule;
    } recent[RECENT_RULES];
    struct native_frame frames[STACK_MAX_DEPTH - 2];
    struct code_walk walk; /* idle between walks, when the owner may borrow it */
};

/* Fills out->frames from the leaf up. `bounds` are those of the thread that the registers belong to. */
void unwind(struct registers registers, struct stack_bounds *bounds, struct native_stack *out);

/* Makes a frame in this range the last, for a runtime that walks its own generated code. */
void unwind_stop_in(uintptr_t low, uintptr_t high);

/* The same for all code that is in no module. */
void unwind_stop_outside_modules(void);

/* Call now and then: a library may since have been loaded where there was generated code. */
void unwind_forget_unknown_code(void);
