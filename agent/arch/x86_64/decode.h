/* decode.h: the length of an x86-64 instruction, and what it does to control flow and to the stack. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum { X86_MAX_LENGTH = 15, X86_LOOKAHEAD = 32 };

enum x86_effect {
    X86_PLAIN,
    X86_MOVE_SP, /* SP += value */
    X86_PUSH_FP,
    X86_POP_FP,
    X86_SP_FROM_FP, /* SP = FP + value */
    X86_FP_FROM_SP, /* FP = SP + value */
    X86_LEAVE,
    X86_LOSE_SP, /* SP changes by an amount that only the running code knows */
    X86_CALL,
    X86_BRANCH, /* may go `value` bytes on from the next instruction */
    X86_JUMP,   /* does */
    X86_RETURN,
    X86_DEAD_END, /* a trap, a jump to we know not where, or no instruction at all */
};

struct x86_instruction {
    enum x86_effect effect;
    unsigned length;
    int32_t value;
    int32_t to_operand; /* from the next instruction to an operand in memory that is given so; else 0 */
};

/* `code` must have X86_LOOKAHEAD readable bytes. */
struct x86_instruction x86_decode(const uint8_t *code);
