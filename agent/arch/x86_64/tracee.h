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
    *registers = (struct tracee_registers){.pc = all.rip,
                                           .sp = all.rsp,
                                           .fp = all.rbp,
                                           .goroutine = all.r14,
                                           .thread_pointer = all.fs_base,
                                           .call = (long)all.orig_rax,
                                           .call_result = (long)all.rax};
    return true;
}

static inline void tracee_set_call_result(pid_t thread, long result) {
    ptrace(PTRACE_POKEUSER, thread, offsetof(struct user_regs_struct, rax), result);
}

static inline struct go_frame tracee_go_frame(uint64_t sp, uint32_t frame_size) {
    return (struct go_frame){.return_slot = sp + frame_size, .caller_sp = sp + frame_size + 8};
}
