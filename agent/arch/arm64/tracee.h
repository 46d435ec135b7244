#pragma once

enum { TRACEE_CAN_BE_SAMPLED = false };
#define TRACEE_EPOLL_CALLS SYS_epoll_pwait, SYS_epoll_pwait2
#define TRACEE_WAITING_CALLS TRACEE_EPOLL_CALLS, SYS_ppoll, SYS_pselect6

static inline bool tracee_read_registers(pid_t thread, struct tracee_registers *registers) {
    (void)thread, (void)registers;
    return false;
}

static inline void tracee_set_call_result(pid_t thread, long result) {
    (void)thread, (void)result;
}

static inline void tracee_prepare_call(pid_t thread, const struct tracee_registers *own, long call,
                                       const uint64_t arguments[TRACEE_ARGUMENTS]) {
    (void)thread, (void)own, (void)call, (void)arguments;
}

static inline void tracee_return_from_call(pid_t thread, const struct tracee_registers *own, long result) {
    (void)thread, (void)own, (void)result;
}

static inline struct go_frame tracee_go_frame(uint64_t sp, uint32_t frame_size) {
    (void)sp, (void)frame_size;
    return (struct go_frame){0};
}

static inline struct tracee_instruction tracee_decode(const uint8_t *code, uint64_t address) {
    (void)code, (void)address;
    return (struct tracee_instruction){0};
}

static inline bool tracee_may_change(const uint8_t *code, uint64_t address, uint64_t variable) {
    (void)code, (void)address, (void)variable;
    return true;
}
