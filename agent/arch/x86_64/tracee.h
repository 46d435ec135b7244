#pragma once

#include <stddef.h>
#include <sys/ptrace.h>
#include <sys/user.h>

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
