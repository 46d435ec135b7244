#pragma once

#include <stddef.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/user.h>

#include "agent/arch/x86_64/decode.h"

enum { TRACEE_CAN_BE_SAMPLED = true };
#define TRACEE_EPOLL_CALLS SYS_epoll_wait, SYS_epoll_pwait, SYS_epoll_pwait2
#define TRACEE_WAITING_CALLS TRACEE_EPOLL_CALLS, SYS_poll, SYS_ppoll, SYS_select, SYS_pselect6

static inline bool tracee_read_registers(pid_t thread, struct tracee_registers *registers) {
    struct user_regs_struct all;
    if (ptrace(PTRACE_GETREGS, thread, 0, &all) != 0)
        return false;
    struct registers frame = {.pc = all.rip,
                              .sp = all.rsp,
                              .fp = all.rbp,
                              .spare = all.rbx,
                              .vfork_links = {all.rdi, all.rdx},
                              .has_fp = true};
    *registers = (struct tracee_registers){.frame = frame,
                                           .goroutine = all.r14,
                                           .thread_pointer = all.fs_base,
                                           .call = (long)all.orig_rax,
                                           .call_result = (long)all.rax,
                                           .arguments = {all.rdi, all.rsi, all.rdx, all.r10, all.r8, all.r9}};
    return true;
}

static inline void tracee_set_call_result(pid_t thread, long result) {
    ptrace(PTRACE_POKEUSER, thread, offsetof(struct user_regs_struct, rax), result);
}

/* With no call in progress, the kernel does not try to restart one. */
static inline void x86_set_call_registers(pid_t thread, uint64_t pc, long rax, const uint64_t *arguments) {
    struct user_regs_struct all;
    if (ptrace(PTRACE_GETREGS, thread, 0, &all) != 0)
        return;
    all.rip = pc;
    all.rax = (uint64_t)rax;
    all.orig_rax = UINT64_MAX;
    all.rdi = arguments[0];
    all.rsi = arguments[1];
    all.rdx = arguments[2];
    all.r10 = arguments[3];
    all.r8 = arguments[4];
    all.r9 = arguments[5];
    ptrace(PTRACE_SETREGS, thread, 0, &all);
}

static inline void tracee_prepare_call(pid_t thread, const struct tracee_registers *own, long call,
                                       const uint64_t arguments[TRACEE_ARGUMENTS]) {
    enum { SYSCALL_INSTRUCTION_BYTES = 2 };
    x86_set_call_registers(thread, own->frame.pc - SYSCALL_INSTRUCTION_BYTES, call, arguments);
}

static inline void tracee_return_from_call(pid_t thread, const struct tracee_registers *own, long result) {
    x86_set_call_registers(thread, own->frame.pc, result, own->arguments);
}

static inline struct go_frame tracee_go_frame(uint64_t sp, uint32_t frame_size) {
    return (struct go_frame){.return_slot = sp + frame_size, .caller_sp = sp + frame_size + 8};
}

static inline struct tracee_instruction tracee_decode(const uint8_t *code, uint64_t address) {
    _Static_assert((int)TRACEE_LOOKAHEAD >= X86_LOOKAHEAD, "the decoder can read ahead");
    struct x86_instruction instruction = x86_decode(code);
    uint64_t operand = address + instruction.length + (uint64_t)(int64_t)instruction.to_operand;
    return (struct tracee_instruction){instruction.length, instruction.to_operand ? operand : 0};
}

static inline bool tracee_may_change(const uint8_t *code, uint64_t address, uint64_t variable) {
    enum { HEAD_BYTES = 6, LONGEST_IMMEDIATE = 4, OPERAND_BITS = 0xc7, RELATIVE = 0x05, OPERATION_BITS = 0x38 };
    enum { LOAD = 0x8b, COMPARE_TO = 0x39, COMPARE_WITH = 0x3b, WITH_WORD = 0x81, WITH_BYTE = 0x83, COMPARE = 0x38 };
    int32_t displacement;
    memcpy(&displacement, code + 2, sizeof displacement);
    uint64_t immediate_bytes = variable - (address + HEAD_BYTES + (uint64_t)(int64_t)displacement);
    if (immediate_bytes > LONGEST_IMMEDIATE || (code[1] & OPERAND_BITS) != RELATIVE)
        return false;
    if (code[0] == WITH_WORD || code[0] == WITH_BYTE)
        return (code[1] & OPERATION_BITS) != COMPARE;
    return code[0] != LOAD && code[0] != COMPARE_TO && code[0] != COMPARE_WITH;
}
