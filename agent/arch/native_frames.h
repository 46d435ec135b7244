/* native_frames.h: what the stack walker must know of calls, frames and signal frames. Signal-safe.
 *
 * Each architecture also defines:
 *   DWARF_FP, DWARF_SP      the numbers that unwind data gives these registers
 *   DWARF_SPARE             and one more that a frame may rest on, as that of glibc's lazy binding does
 *   BYTES_PUSHED_BY_CALL    the least by which a caller's stack pointer is above its callee's
 *   CODE_ADDRESS_MASK       takes off what a return address carries besides the address
 *   SIGRETURN_CODE          the bytes of the instructions that a signal handler returns to
 *   SIGNAL_CONTEXT_OFFSET   from the stack pointer there to the ucontext_t
 *   struct code_walk        working space for reading code, which is too large for a small stack */
#pragma once

#include "agent/arch/arch.h"
#include "agent/arch/registers.h"
#include "agent/unwind/memory.h"
#include "agent/unwind/rule.h"

struct code_walk;

/* Whether the instruction before this address is a call. */
static inline bool code_follows_call(struct prober *prober, uintptr_t address);

/* Learns the rule at `pc` from the instructions. `after_call` says that pc follows a call by the rules of the ABI.
 * On failure `rule` is left as it was. */
static inline bool code_infer_rule(struct code_walk *walk, struct prober *prober, uintptr_t pc, bool after_call,
                                   struct rule *rule);

/* Learns FP minus SP at `pc`, for the kernel gives a blocked thread's SP alone. `start` is the function's, or 0. */
static inline bool code_infer_fp(struct code_walk *walk, struct prober *prober, uintptr_t start, uintptr_t pc,
                                 int64_t *distance);

/* The return address, if the interrupted code is a vfork that has taken it off the stack; else 0. */
static inline uintptr_t code_caller_of_vfork(struct prober *prober, const struct registers *now);

#include ARCH_FILE(native_frames.h)
