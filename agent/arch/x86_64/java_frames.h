#pragma once

#include <string.h>

#include "agent/arch/x86_64/decode.h"

enum {
    JAVA_FRAMES_KNOWN = true,
    JAVA_SLOT_CALLER_SP = 1,
    JAVA_SLOT_METHOD = 3,
    JAVA_SLOT_LOCALS = 7,
    JAVA_SLOT_BCP = 8,
    JAVA_8_SLOT_BCP = 7, /* it has no slot for the class */
    JAVA_SLOT_CALL_WRAPPER = 6,
    JAVA_ALIGNED_STUB_BYTES = 16,
};

/* R13 changes its job once the frame is made. */
static inline struct java_interpreter_registers java_interpreter_registers_of(const ucontext_t *context) {
    const greg_t *saved = context->uc_mcontext.gregs;
    return (struct java_interpreter_registers){
        .method = saved[REG_RBX], .bcp = saved[REG_R13], .caller_sp = saved[REG_R13], .return_address = saved[REG_RAX]};
}

static inline bool java_is_before_frame(struct prober *prober, uintptr_t entry, uintptr_t pc) {
    enum { MAX_ENTRY_BYTES = 512 };
    static const uint8_t enter[] = {0x50, 0x55, 0x48, 0x8b, 0xec}; /* push rax; push rbp; mov rbp, rsp */
    if (pc - entry >= MAX_ENTRY_BYTES || !memory_readable(prober, entry, MAX_ENTRY_BYTES))
        return false;
    for (uintptr_t at = entry; at + sizeof enter <= entry + MAX_ENTRY_BYTES; at++)
        if (memcmp((const void *)at, enter, sizeof enter) == 0)
            return pc < at + sizeof enter;
    return false;
}

static inline bool java_decode(struct prober *prober, uintptr_t pc, struct x86_instruction *instruction) {
    if (!memory_readable(prober, pc, X86_LOOKAHEAD))
        return false;
    *instruction = x86_decode((const uint8_t *)pc);
    return instruction->length > 0;
}

static inline struct java_frame_shape java_shape_in_prologue(struct prober *prober, uintptr_t code, uintptr_t pc) {
    struct java_frame_shape shape = {.bytes = sizeof pc};
    struct x86_instruction instruction;
    for (uintptr_t at = code; at < pc && java_decode(prober, at, &instruction); at += instruction.length) {
        shape.fp_saved |= instruction.effect == X86_PUSH_FP;
        if (instruction.effect == X86_PUSH_FP || instruction.effect == X86_MOVE_SP)
            shape.bytes -= (uintptr_t)instruction.value;
    }
    return shape;
}

/* An epilogue drops the frame, pops FP, polls for a safepoint and returns. Barriers and type checks push registers
 * around a call. Only straight code is followed, and the branch of a poll. */
static inline bool java_correct_shape(struct prober *prober, uintptr_t pc, struct java_frame_shape *shape) {
    enum { MAX_INSTRUCTIONS = 128, MAX_INSTRUCTIONS_TO_POLL = 3 };
    struct x86_instruction instruction;
    intptr_t popped = 0;
    bool may_be_poll = true;
    for (unsigned count = 0; count < MAX_INSTRUCTIONS && java_decode(prober, pc, &instruction); count++) {
        enum x86_effect effect = instruction.effect;
        if (effect == X86_POP_FP || effect == X86_RETURN) {
            shape->fp_saved = effect == X86_POP_FP;
            shape->bytes = (uintptr_t)popped + (shape->fp_saved ? 2 : 1) * sizeof pc;
            return popped == 0;
        }
        if (count >= MAX_INSTRUCTIONS_TO_POLL || effect == X86_MOVE_SP || effect == X86_CALL)
            may_be_poll = false;
        bool is_straight = effect == X86_PLAIN || effect == X86_CALL || effect == X86_MOVE_SP;
        if (!is_straight && !(effect == X86_BRANCH && may_be_poll))
            break;
        if (effect == X86_MOVE_SP)
            popped += instruction.value;
        pc += instruction.length;
    }
    if (popped > 0 && shape->fp_saved)
        shape->bytes += (uintptr_t)popped;
    return false;
}

static inline enum java_flow java_flow_until(struct prober *prober, uintptr_t pc, uintptr_t end, uintptr_t *target) {
    enum { MAX_INSTRUCTIONS = 128 };
    struct x86_instruction instruction;
    for (unsigned count = 0; count < MAX_INSTRUCTIONS && java_decode(prober, pc, &instruction); count++) {
        pc += instruction.length;
        if (pc >= end)
            break;
        if (instruction.effect == X86_RETURN)
            return JAVA_RETURNS;
        if (instruction.effect == X86_JUMP) {
            *target = pc + (uintptr_t)instruction.value;
            return JAVA_JUMPS;
        }
    }
    return JAVA_FLOWS_ON;
}

static inline uintptr_t java_barrier_entry_offset(struct prober *prober, uintptr_t pc) {
    static const uint8_t load_sp[] = {0x49, 0x8b, 0xa7}; /* mov rsp, [r15 + OFFSET] */
    uint32_t offset = 0;
    if (memory_readable(prober, pc, sizeof load_sp + sizeof offset) &&
        memcmp((const void *)pc, load_sp, sizeof load_sp) == 0)
        memcpy(&offset, (const void *)(pc + sizeof load_sp), sizeof offset);
    return offset;
}

/* The address is shifted left, to just above whichever one of four colour bits is set. */
static inline uintptr_t java_without_colour(uintptr_t reference) {
    enum { FIRST_BIT = 12, COLOURS = 0xf };
    unsigned colour = reference >> FIRST_BIT & COLOURS;
    return colour ? reference >> (FIRST_BIT + 1 + __builtin_ctz(colour)) : 0;
}
