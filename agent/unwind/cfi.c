/* A function's record holds a program that describes a table: for each stretch of its code, a row that says where the
 * CFA and the caller's registers are. This runs the program as far as one address, and makes a rule of that row. */
#include "agent/unwind/cfi.h"

#include "agent/arch/native_frames.h"
#include "common/binary/eh_frame.h"

/* DWARF's DW_CFA_ instructions. The last three have their first operand in their low bits. */
enum {
    CFA_NOP = 0x00,
    CFA_SET_LOC = 0x01,
    CFA_ADVANCE_LOC1 = 0x02,
    CFA_ADVANCE_LOC2 = 0x03,
    CFA_ADVANCE_LOC4 = 0x04,
    CFA_OFFSET_EXTENDED = 0x05,
    CFA_RESTORE_EXTENDED = 0x06,
    CFA_UNDEFINED = 0x07,
    CFA_SAME_VALUE = 0x08,
    CFA_REGISTER = 0x09,
    CFA_REMEMBER_STATE = 0x0a,
    CFA_RESTORE_STATE = 0x0b,
    CFA_DEF_CFA = 0x0c,
    CFA_DEF_CFA_REGISTER = 0x0d,
    CFA_DEF_CFA_OFFSET = 0x0e,
    CFA_DEF_CFA_EXPRESSION = 0x0f,
    CFA_EXPRESSION = 0x10,
    CFA_OFFSET_EXTENDED_SF = 0x11,
    CFA_DEF_CFA_SF = 0x12,
    CFA_DEF_CFA_OFFSET_SF = 0x13,
    CFA_VAL_OFFSET = 0x14,
    CFA_VAL_OFFSET_SF = 0x15,
    CFA_VAL_EXPRESSION = 0x16,
    CFA_NEGATE_RA_STATE = 0x2d,
    CFA_GNU_ARGS_SIZE = 0x2e,
    CFA_GNU_NEGATIVE_OFFSET_EXTENDED = 0x2f,
    CFA_ADVANCE_LOC = 0x40,
    CFA_OFFSET = 0x80,
    CFA_RESTORE = 0xc0,
    CFA_OPERAND_MASK = 0x3f,
};

/* DWARF's expression operators. */
enum { OP_DEREF = 0x06, OP_PLUS_CONSTANT = 0x23, OP_LITERAL_0 = 0x30, OP_REGISTER_0 = 0x70 };

enum { MAX_REMEMBERED = 8 };

/* One row of the table, for the only registers that we follow. */
struct row {
    int32_t offset;
    int32_t fp_slot, spare_slot, return_slot;
    uint8_t kind;
    bool is_root, is_based_on_spare;
};

struct machine {
    const struct eh_common *common;
    uintptr_t location, pc;
    struct row row, initial, remembered[MAX_REMEMBERED];
    unsigned remembered_count;
};

static void advance(struct machine *machine, uint64_t units) {
    machine->location += units * machine->common->code_unit;
}

static void set_slot(struct machine *machine, uint64_t reg, int slot) {
    if (reg == DWARF_FP)
        machine->row.fp_slot = slot;
    if (reg == DWARF_SPARE)
        machine->row.spare_slot = slot;
    if (reg == machine->common->return_register)
        machine->row.return_slot = slot;
}

static void save_at(struct machine *machine, uint64_t reg, uint64_t units) {
    set_slot(machine, reg, rule_slot((int64_t)(units * machine->common->data_unit)));
}

static void restore(struct machine *machine, uint64_t reg) {
    const struct row *initial = &machine->initial;
    if (reg == DWARF_SPARE)
        machine->row.spare_slot = initial->spare_slot;
    else
        set_slot(machine, reg, reg == DWARF_FP ? initial->fp_slot : initial->return_slot);
}

/* One that does not fit stays too large for a rule. */
static void set_offset(struct machine *machine, uint64_t offset) {
    bool fits = (int64_t)offset == (int32_t)offset;
    machine->row.offset = fits ? (int32_t)offset : INT32_MAX;
}

static void set_base(struct machine *machine, uint64_t reg) {
    machine->row.is_based_on_spare = reg == DWARF_SPARE;
    if (reg == DWARF_SP)
        machine->row.kind = RULE_SP;
    else
        machine->row.kind = reg == DWARF_FP ? RULE_FP : RULE_NONE;
}

/* A stub of the procedure linkage table pushes one word, at a byte of its 16 that the expression names. */
static uint64_t pushed_by_stub(const struct machine *machine, struct cursor *in) {
    enum { STUB_BYTES = 16 };
    uint64_t pushed_from = cursor_fixed(in, 1) - OP_LITERAL_0;
    return machine->pc % STUB_BYTES >= pushed_from ? sizeof(uintptr_t) : 0;
}

/* Knows the three expressions that compilers, OpenSSL and linkers write. Each starts with a register and an offset. */
static void set_expression(struct machine *machine, struct cursor in) {
    uint64_t base = cursor_fixed(&in, 1) - OP_REGISTER_0, offset = cursor_signed(&in), next = cursor_fixed(&in, 1);
    machine->row.kind = RULE_NONE;
    machine->row.is_based_on_spare = false;
    if (base == DWARF_FP && next == OP_DEREF && in.at == in.end) {
        machine->row.kind = RULE_AT_FP;
    } else if (base == DWARF_SP && next == OP_DEREF) {
        bool adds_a_word = cursor_fixed(&in, 1) == OP_PLUS_CONSTANT && cursor_unsigned(&in) == sizeof(uintptr_t);
        if (adds_a_word && in.at == in.end)
            machine->row.kind = RULE_AT_SP;
    } else if (base == DWARF_SP && next == OP_REGISTER_0 + machine->common->return_register) {
        if (cursor_skip(&in, 3)) { /* "+ 0, and 15" */
            machine->row.kind = RULE_SP;
            offset += pushed_by_stub(machine, &in);
        }
    }
    set_offset(machine, offset);
}

/* The instructions that name a register first. */
static void run_on_register(struct machine *machine, struct cursor *in, unsigned op, uint64_t reg) {
    switch (op) {
    case CFA_OFFSET_EXTENDED:
        save_at(machine, reg, cursor_unsigned(in));
        break;
    case CFA_OFFSET_EXTENDED_SF:
        save_at(machine, reg, cursor_signed(in));
        break;
    case CFA_RESTORE_EXTENDED:
        restore(machine, reg);
        break;
    case CFA_UNDEFINED:
        machine->row.is_root |= reg == machine->common->return_register;
        set_slot(machine, reg, RULE_LOST);
        break;
    case CFA_SAME_VALUE:
        set_slot(machine, reg, RULE_UNCHANGED);
        break;
    case CFA_REGISTER:
    case CFA_VAL_OFFSET:
    case CFA_VAL_OFFSET_SF:
    case CFA_GNU_NEGATIVE_OFFSET_EXTENDED:
        cursor_unsigned(in);
        set_slot(machine, reg, RULE_LOST);
        break;
    case CFA_DEF_CFA:
        set_base(machine, reg);
        set_offset(machine, cursor_unsigned(in));
        break;
    case CFA_DEF_CFA_SF:
        set_base(machine, reg);
        set_offset(machine, cursor_signed(in) * machine->common->data_unit);
        break;
    case CFA_DEF_CFA_REGISTER:
        set_base(machine, reg);
        break;
    case CFA_EXPRESSION:
    case CFA_VAL_EXPRESSION:
        cursor_skip(in, cursor_unsigned(in));
        set_slot(machine, reg, RULE_LOST);
        break;
    default:
        in->failed = true;
    }
}

static void run_extended(struct machine *machine, struct cursor *in, unsigned op) {
    switch (op) {
    case CFA_NOP:
    case CFA_NEGATE_RA_STATE: /* a return address's signature is always taken off */
        break;
    case CFA_SET_LOC:
        machine->location = eh_pointer_read(in, machine->common->pointer_encoding);
        break;
    case CFA_ADVANCE_LOC1:
        advance(machine, cursor_fixed(in, 1));
        break;
    case CFA_ADVANCE_LOC2:
        advance(machine, cursor_fixed(in, 2));
        break;
    case CFA_ADVANCE_LOC4:
        advance(machine, cursor_fixed(in, 4));
        break;
    case CFA_REMEMBER_STATE:
        in->failed |= machine->remembered_count == MAX_REMEMBERED;
        if (!in->failed)
            machine->remembered[machine->remembered_count++] = machine->row;
        break;
    case CFA_RESTORE_STATE:
        in->failed |= machine->remembered_count == 0;
        if (!in->failed)
            machine->row = machine->remembered[--machine->remembered_count];
        break;
    case CFA_DEF_CFA_OFFSET:
        set_offset(machine, cursor_unsigned(in));
        break;
    case CFA_DEF_CFA_OFFSET_SF:
        set_offset(machine, cursor_signed(in) * machine->common->data_unit);
        break;
    case CFA_DEF_CFA_EXPRESSION:
        set_expression(machine, cursor_take(in, cursor_unsigned(in)));
        break;
    case CFA_GNU_ARGS_SIZE:
        cursor_unsigned(in);
        break;
    default:
        run_on_register(machine, in, op, cursor_unsigned(in));
    }
}

static bool run(struct machine *machine, struct cursor *in) {
    while (in->at < in->end && !in->failed && machine->location <= machine->pc) {
        unsigned op = cursor_fixed(in, 1), operand = op & CFA_OPERAND_MASK;
        switch (op - operand) {
        case CFA_ADVANCE_LOC:
            advance(machine, operand);
            break;
        case CFA_OFFSET:
            save_at(machine, operand, cursor_unsigned(in));
            break;
        case CFA_RESTORE:
            restore(machine, operand);
            break;
        default:
            run_extended(machine, in, op);
        }
    }
    return !in->failed;
}

/* Uses up the function's programs. */
static struct row row_at(struct eh_function *function, uintptr_t pc) {
    struct machine machine = {.common = &function->common, .location = function->start, .pc = pc};
    bool understood = run(&machine, &function->common.program);
    machine.initial = machine.row;
    understood = understood && run(&machine, &function->program);
    return understood ? machine.row
                      : (struct row){.kind = RULE_NONE, .spare_slot = RULE_LOST, .is_root = machine.row.is_root};
}

static bool find_row(const struct cfi_table *table, uintptr_t pc, struct row *row, uintptr_t *function_start) {
    struct eh_region segment = {table->low, table->high, table->source};
    struct eh_index index;
    struct eh_function function;
    if (!table->header || !eh_index_open(&segment, table->header, &index))
        return false;
    uint64_t record = eh_index_find(&index, pc);
    if (!record || !eh_function_read(&segment, record, &function) || pc - function.start >= function.size)
        return false;
    *row = row_at(&function, pc);
    *function_start = function.start;
    return true;
}

bool cfi_find(const struct cfi_table *table, uintptr_t pc, struct rule *rule, uintptr_t *function_start) {
    struct row row;
    if (!find_row(table, pc, &row, function_start))
        return false;
    *rule =
        row.is_root ? (struct rule){.kind = RULE_ROOT} : rule_make(row.kind, row.offset, row.fp_slot, row.return_slot);
    return true;
}

struct spare_use cfi_use_of_spare(const struct cfi_table *table, uintptr_t pc) {
    struct row row;
    uintptr_t start;
    if (!find_row(table, pc, &row, &start))
        return (struct spare_use){.slot = RULE_LOST};
    enum rule_kind kind = row.is_based_on_spare ? RULE_FP : RULE_NONE;
    return (struct spare_use){.slot = row.spare_slot,
                              .rule = rule_make(kind, row.offset, row.fp_slot, row.return_slot)};
}
