/* tracee.h: what the launcher must know of a thread that it has stopped with ptrace.
 *
 * Each architecture also defines:
 *   TRACEE_CAN_BE_SAMPLED   false where the rest is not written; the linker then drops the launcher's helper
 *   TRACEE_WAITING_CALLS    the system calls that wait for descriptors, some of which only older architectures have
 *   TRACEE_EPOLL_CALLS      those of them that are epoll's */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/syscall.h>
#include <sys/types.h>

#include "agent/arch/arch.h"
#include "agent/arch/registers.h"

enum { TRACEE_ARGUMENTS = 6, TRACEE_LOOKAHEAD = 32 };

struct tracee_registers {
    struct registers frame;
    uint64_t goroutine;      /* what Go code keeps its goroutine in; assembly and C may keep anything there */
    uint64_t thread_pointer; /* the program's thread-local words end here */
    long call, call_result;  /* the system call that it is in; `call` is negative if there is none */
    uint64_t arguments[TRACEE_ARGUMENTS];
};

static inline bool tracee_read_registers(pid_t thread, struct tracee_registers *registers);
static inline void tracee_set_call_result(pid_t thread, long result);
/* For a thread that was stopped on its way back from a call, with these registers. The first has it make another from
 * the same place, and the second lets it go on as if the call that it made itself had given this result. */
static inline void tracee_prepare_call(pid_t thread, const struct tracee_registers *own, long call,
                                       const uint64_t arguments[TRACEE_ARGUMENTS]);
static inline void tracee_return_from_call(pid_t thread, const struct tracee_registers *own, long result);

/* Where a Go function's frame keeps the way back, given the size that the function table has for it. */
struct go_frame {
    uint64_t return_slot, caller_sp;
};
static inline struct go_frame tracee_go_frame(uint64_t sp, uint32_t frame_size);

/* For these two, `code` is a copy of what is at `address`, with TRACEE_LOOKAHEAD readable bytes. */
struct tracee_instruction {
    unsigned length;  /* 0 if it cannot be read */
    uint64_t operand; /* the fixed address that it uses, or 0 */
};
static inline struct tracee_instruction tracee_decode(const uint8_t *code, uint64_t address);
/* Whether an opcode here would write to a variable or take its address. It is fast enough to try on every byte. */
static inline bool tracee_may_change(const uint8_t *code, uint64_t address, uint64_t variable);

#include ARCH_FILE(tracee.h)
