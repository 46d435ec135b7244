#include "agent/arch/x86_64/decode.h"

#include <sys/param.h>

/* What follows each opcode, 16 opcodes to a row:
 *   .  nothing      m  ModRM           b, w  an immediate of 1 or 2 bytes      z  of 2 or 4      v  of 2, 4 or 8
 *   p  a prefix     M  ModRM, then b   Z  ModRM, then z     t  ModRM, and an immediate for TEST only
 *   a  an address   d  4 bytes         e  an escape         x  invalid */
// clang-format off
static const char one_byte[] =
    "mmmmbzxxmmmmbzxe" "mmmmbzxxmmmmbzxx" "mmmmbzpxmmmmbzpx" "mmmmbzpxmmmmbzpx"
    "pppppppppppppppp" "................" "xxemppppzZbM...." "bbbbbbbbbbbbbbbb"
    "MZxMmmmmmmmmmmmm" "..........x....." "aaaa....bz......" "bbbbbbbbvvvvvvvv"
    "MMw.eeMZx.w..bx." "mmmmxxx.mmmmmmmm" "bbbbbbbbddxb...." "p.pp..tt......mm";
static const char two_byte[] =
    "mmmmx.....xxxm.x" "mmmmmmmmmmmmmmmm" "mmmmxxxxmmmmmmmm" "......x.exexxxxx"
    "mmmmmmmmmmmmmmmm" "mmmmmmmmmmmmmmmm" "mmmmmmmmmmmmmmmm" "MMMMmmm.mmxxmmmm"
    "dddddddddddddddd" "mmmmmmmmmmmmmmmm" "...mMmxx...mMmmm" "mmmmmmmmmxMmmmmm"
    "mmMmMMMm........" "mmmmmmmmmmmmmmmm" "mmmmmmmmmmmmmmmm" "mmmmmmmmmmmmmmmx";
// clang-format on

enum { REX_B = 1, REX_X = 2, REX_R = 4, REX_W = 8, SP = 4, FP = 5, NO_REGISTER = -1 };
enum { ESCAPE = 0x0f, ESCAPE_TO_MAP_2 = 0x38, ESCAPE_TO_MAP_3 = 0x3a, LONG_VEX = 0xc4, SHORT_VEX = 0xc5 };

/* Some opcodes keep their operation where the first operand would be: 81 and 83, then f6 and f7, then ff. */
enum { ADD = 0, SUBTRACT = 5, COMPARE = 7 };
enum { LAST_TEST = 1 };
enum { INCREMENT = 0, DECREMENT = 1, CALL = 2, JUMP = 4, PUSH = 6 };

struct parts {
    const uint8_t *at;
    unsigned map, opcode, rex;
    bool short_operand, short_address, is_memory, is_relative;
    int reg, base; /* the ModRM operands; base is NO_REGISTER unless the operand is one register and a displacement */
    int32_t displacement, immediate;
};

static int32_t read_signed(struct parts *parts, unsigned size) {
    uint32_t value = 0;
    for (unsigned i = 0; i < size && i < 4; i++)
        value |= (uint32_t)parts->at[i] << 8 * i;
    parts->at += size;
    return size == 1 ? (int32_t)(value ^ 0x80) - 0x80 : (int32_t)value;
}

/* After 0f, which starts the opcodes of map 1, another escape can lead to maps 2 and 3. */
static void read_escape(struct parts *parts) {
    parts->map = 1;
    if (*parts->at == ESCAPE_TO_MAP_2 || *parts->at == ESCAPE_TO_MAP_3)
        parts->map = *parts->at++ == ESCAPE_TO_MAP_2 ? 2 : 3;
}

static void read_vector_prefix(struct parts *parts, unsigned first) {
    if (first == SHORT_VEX) {
        parts->map = 1;
        parts->at += 1;
        return;
    }
    parts->map = MAX(*parts->at & 7, 1);
    parts->at += first == LONG_VEX ? 2 : 3; /* or else EVEX */
}

/* Returns the letter for what follows. */
static char read_opcode(struct parts *parts) {
    for (unsigned count = 0; count < X86_MAX_LENGTH && one_byte[*parts->at] == 'p'; count++) {
        unsigned prefix = *parts->at++;
        bool is_rex = prefix >> 4 == 4;
        parts->rex = is_rex ? prefix : 0; /* it counts only as the last */
        parts->short_operand |= prefix == 0x66;
        parts->short_address |= prefix == 0x67;
    }
    unsigned first = parts->opcode = *parts->at++;
    if (one_byte[first] != 'e')
        return one_byte[first];
    bool is_vector = first != ESCAPE;
    if (is_vector)
        read_vector_prefix(parts, first);
    else
        read_escape(parts);
    parts->opcode = *parts->at++;
    if (parts->map != 1)
        return parts->map == 3 ? 'M' : 'm';
    return is_vector && two_byte[parts->opcode] == 'x' ? 'm' : two_byte[parts->opcode];
}

static unsigned displacement_size(unsigned mode, bool has_base) {
    if (mode == 1)
        return 1;
    return mode == 2 || !has_base ? 4 : 0;
}

static void read_modrm(struct parts *parts) {
    unsigned modrm = *parts->at++, mode = modrm >> 6, base = modrm & 7;
    bool indexed = false;
    parts->reg = (int)(modrm >> 3 & 7) + (parts->rex & REX_R ? 8 : 0);
    parts->is_memory = mode != 3;
    parts->is_relative = mode == 0 && base == FP;
    bool has_index_byte = parts->is_memory && base == SP;
    if (has_index_byte) {
        indexed = (*parts->at >> 3 & 7) != SP || parts->rex & REX_X;
        base = *parts->at++ & 7;
    }
    bool has_base = mode != 0 || base != FP;
    parts->base = has_base && !indexed ? (int)base + (parts->rex & REX_B ? 8 : 0) : NO_REGISTER;
    parts->displacement = read_signed(parts, displacement_size(mode, has_base));
}

static unsigned immediate_size(const struct parts *parts, char shape) {
    unsigned full = parts->short_operand && !(parts->rex & REX_W) ? 2 : 4;
    switch (shape) {
    case 'b':
    case 'M':
        return 1;
    case 'w':
        return 2;
    case 'd':
        return 4;
    case 'z':
    case 'Z':
        return full;
    case 'v':
        return parts->rex & REX_W ? 8 : full;
    case 'a':
        return parts->short_address ? 4 : 8;
    case 't':
        if ((parts->reg & 7) > LAST_TEST)
            return 0;
        return parts->opcode == 0xf6 ? 1 : full;
    default:
        return 0;
    }
}

static struct x86_instruction effect(enum x86_effect kind, int32_t value) {
    return (struct x86_instruction){.effect = kind, .value = value};
}

static struct x86_instruction assignment(int target, int source, int32_t offset) {
    if (target == SP && source == SP)
        return effect(X86_MOVE_SP, offset);
    if (target == SP)
        return effect(source == FP ? X86_SP_FROM_FP : X86_LOSE_SP, offset);
    return effect(target == FP && source == SP ? X86_FP_FROM_SP : X86_PLAIN, offset);
}

static struct x86_instruction classify_arithmetic(const struct parts *parts) {
    int direct = parts->is_memory ? NO_REGISTER : parts->base, operation = parts->reg & 7;
    if (!(parts->rex & REX_W))
        return effect(X86_PLAIN, 0);
    switch (parts->opcode) {
    case 0x81: /* add, or, adc, sbb, and, sub, xor or cmp, with an immediate */
    case 0x83:
        if (direct != SP || operation == COMPARE)
            return effect(X86_PLAIN, 0);
        if ((operation != ADD && operation != SUBTRACT) || parts->immediate == INT32_MIN)
            return effect(X86_LOSE_SP, 0);
        return effect(X86_MOVE_SP, operation == ADD ? parts->immediate : -parts->immediate);
    case 0x01: /* add, and or sub, into the second operand */
    case 0x21:
    case 0x29:
        return assignment(direct, NO_REGISTER, 0);
    case 0x03: /* into the first */
    case 0x23:
    case 0x2b:
        return assignment(parts->reg, NO_REGISTER, 0);
    case 0x89: /* mov */
        return assignment(direct, parts->reg, 0);
    case 0x8b:
        return assignment(parts->reg, direct, 0);
    case 0x8d: /* lea */
        return assignment(parts->reg, parts->base, parts->displacement);
    default:
        return effect(X86_PLAIN, 0);
    }
}

static struct x86_instruction classify(const struct parts *parts) {
    if (parts->map) {
        bool is_long_branch = parts->map == 1 && parts->opcode >> 4 == 8;
        return effect(is_long_branch ? X86_BRANCH : X86_PLAIN, parts->immediate);
    }
    bool is_fp = (parts->opcode & 7) == FP && !(parts->rex & REX_B);
    int operation = parts->reg & 7;
    switch (parts->opcode) {
    case 0x50 ... 0x57:
        return effect(is_fp ? X86_PUSH_FP : X86_MOVE_SP, -8);
    case 0x58 ... 0x5f:
        return effect(is_fp ? X86_POP_FP : X86_MOVE_SP, 8);
    case 0x68: /* other pushes */
    case 0x6a:
    case 0x9c:
        return effect(X86_MOVE_SP, -8);
    case 0x8f: /* other pops */
    case 0x9d:
        return effect(X86_MOVE_SP, 8);
    case 0x70 ... 0x7f:
    case 0xe0 ... 0xe3:
        return effect(X86_BRANCH, parts->immediate);
    case 0xe9:
    case 0xeb:
        return effect(X86_JUMP, parts->immediate);
    case 0xe8:
        return effect(X86_CALL, 0);
    case 0xc3:
        return effect(X86_RETURN, 0);
    case 0xc9:
        return effect(X86_LEAVE, 0);
    case 0xc2: /* returns that compilers do not write, int3, hlt */
    case 0xca ... 0xcc:
    case 0xcf:
    case 0xf4:
        return effect(X86_DEAD_END, 0);
    case 0xff:
        if (operation == CALL || operation == PUSH)
            return effect(operation == CALL ? X86_CALL : X86_MOVE_SP, -8);
        if (operation == JUMP && parts->is_relative) /* a tail call through the GOT */
            return effect(X86_RETURN, 0);
        return effect(operation == INCREMENT || operation == DECREMENT ? X86_PLAIN : X86_DEAD_END, 0);
    default:
        return classify_arithmetic(parts);
    }
}

struct x86_instruction x86_decode(const uint8_t *code) {
    struct parts parts = {.at = code};
    char shape = read_opcode(&parts);
    if (shape == 'm' || shape == 'M' || shape == 'Z' || shape == 't')
        read_modrm(&parts);
    parts.immediate = read_signed(&parts, immediate_size(&parts, shape));
    struct x86_instruction instruction = classify(&parts);
    instruction.length = (unsigned)(parts.at - code);
    instruction.to_operand = parts.is_relative ? parts.displacement : 0;
    if (shape == 'x' || shape == 'p' || instruction.length > X86_MAX_LENGTH)
        instruction.effect = X86_DEAD_END;
    return instruction;
}
