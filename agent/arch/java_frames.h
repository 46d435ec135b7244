/* java_frames.h: what the walker of HotSpot's stacks must know of the code that HotSpot generates. Signal-safe.
 * The walker itself assumes only that a whole frame ends with the caller's FP and then the return address.
 *
 * Each architecture also defines:
 *   JAVA_FRAMES_KNOWN         if false, a JVM gets native frames alone and nothing else here is used
 *   JAVA_SLOT_CALLER_SP, JAVA_SLOT_METHOD, JAVA_SLOT_LOCALS, JAVA_SLOT_BCP, JAVA_8_SLOT_BCP
 *                             places in an interpreter's frame, in words below its FP
 *   JAVA_SLOT_CALL_WRAPPER    the same, in the frame of the stub by which the VM calls Java
 *   JAVA_ALIGNED_STUB_BYTES   the frame of a stub that only aligns the stack for a call */
#pragma once

#include <ucontext.h>

#include "agent/arch/arch.h"
#include "agent/unwind/memory.h"

/* The registers in which the interpreter keeps what is not in its frame yet, or is out of date there. */
struct java_interpreter_registers {
    uintptr_t method, bcp;
    uintptr_t caller_sp, return_address; /* on the way into a method */
};

/* How much of a frame exists. */
struct java_frame_shape {
    uintptr_t bytes; /* from SP to the caller's SP; 0 while the return address is in the link register */
    bool fp_saved;
};

enum java_flow { JAVA_FLOWS_ON, JAVA_RETURNS, JAVA_JUMPS };

static inline struct java_interpreter_registers java_interpreter_registers_of(const ucontext_t *context);

/* Whether `pc` is in the interpreter's `entry` for a method, before FP points at that method's frame. */
static inline bool java_is_before_frame(struct prober *prober, uintptr_t entry, uintptr_t pc);

/* Of a compiled method that starts at `code` and has run its prologue up to `pc`. */
static inline struct java_frame_shape java_shape_in_prologue(struct prober *prober, uintptr_t code, uintptr_t pc);

/* Corrects a compiled method's usual shape by the code from `pc` on. True if its epilogue has begun to drop it. */
static inline bool java_correct_shape(struct prober *prober, uintptr_t pc, struct java_frame_shape *shape);

/* Whether the code from `pc` leaves for good before `end`, if no branch is taken. A jump fills in *target. */
static inline enum java_flow java_flow_until(struct prober *prober, uintptr_t pc, uintptr_t end, uintptr_t *target);

/* The return barrier starts by loading SP from the VM's record of the thread. Gives that field's offset; or 0 if `pc`
 * is other code. */
static inline uintptr_t java_barrier_entry_offset(struct prober *prober, uintptr_t pc);

/* The address in a reference of generational ZGC's. */
static inline uintptr_t java_without_colour(uintptr_t reference);

#include ARCH_FILE(java_frames.h)
