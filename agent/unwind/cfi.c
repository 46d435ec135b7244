#include "agent/unwind/cfi.h"

#include <stddef.h>

#if defined(__x86_64__)
enum { DWARF_FP = 6, DWARF_SP = 7 };
#else
enum { DWARF_FP = 29, DWARF_SP = 31 };
#endif

/* Pointer encodings and expression operators, as the LSB and DWARF number them. */
enum { FORM_MASK = 0x0f, BASE_MASK = 0x70, BASE_HERE = 0x10, SORTED_TABLE_ENCODING = 0x3b };
enum { OP_DEREF = 0x06, OP_PLUS_CONSTANT = 0x23, OP_LITERAL_0 = 0x30, OP_REGISTER_0 = 0x70 };
enum { MAX_REMEMBERED = 8 };

/* A read past the end gives 0 and sets `failed`. */
struct cursor {
    uintptr_t at, end;
    bool failed;
};

static bool skip(struct cursor *in, uint64_t count) {
    in->failed |= in->at > in->end || count > in->end - in->at;
    in->at = in->failed ? in->end : in->at + count;
    return !in->failed;
}

static uint64_t read_fixed(struct cursor *in, unsigned size) {
    const uint8_t *bytes = (const uint8_t *)in->at;
    uint64_t value = 0;
    if (skip(in, size))
        while (size--)
            value = value << 8 | bytes[size];
    return value;
}

static uint64_t read_leb(struct cursor *in, bool is_signed) {
    uint64_t value = 0, byte;
    unsigned shift = 0;
    do {
        byte = read_fixed(in, 1);
        value |= shift < 64 ? (byte & 0x7f) << shift : 0;
        shift += 7;
    } while (byte & 0x80 && shift < 70);
    return is_signed && byte & 0x40 && shift < 64 ? value | UINT64_MAX << shift : value;
}

static uint64_t read_pointer(struct cursor *in, unsigned encoding) {
    uint64_t base = (encoding & BASE_MASK) == BASE_HERE ? in->at : 0;
    switch (encoding & FORM_MASK) {
    case 0x1:
    case 0x9:
        return base + read_leb(in, encoding & 0x8);
    case 0x2:
        return base + read_fixed(in, 2);
    case 0x3:
        return base + read_fixed(in, 4);
    case 0xa:
        return base + (uint64_t)(int16_t)read_fixed(in, 2);
    case 0xb:
        return base + (uint64_t)(int32_t)read_fixed(in, 4);
    default:
        return base + read_fixed(in, 8);
    }
}

/* Splits the next `length` bytes off. */
static struct cursor take(struct cursor *in, uint64_t length) {
    uintptr_t start = in->at;
    return skip(in, length) ? (struct cursor){start, in->at, false} : (struct cursor){.failed = true};
}

static struct cursor open_entry(const struct cfi_table *table, uintptr_t address) {
    struct cursor in = {address, table->high, address < table->low};
    return take(&in, read_fixed(&in, 4));
}

/* The entry with the last start at or before pc, or 0. */
static uintptr_t search_index(const struct cfi_table *table, uintptr_t pc) {
    struct cursor in = {table->header, table->high, table->header < table->low};
    uint64_t version = read_fixed(&in, 1), frame_encoding = read_fixed(&in, 1), count_encoding = read_fixed(&in, 1);
    if (version != 1 || read_fixed(&in, 1) != SORTED_TABLE_ENCODING)
        return 0;
    read_pointer(&in, frame_encoding);
    uint64_t count = read_pointer(&in, count_encoding), low = 0;
    const int32_t(*rows)[2] = (const void *)in.at;
    if (in.at % 4 || count > UINT32_MAX || !skip(&in, count * sizeof *rows))
        return 0;
    while (low < count) {
        uint64_t middle = (low + count) / 2;
        if (table->header + (uintptr_t)rows[middle][0] <= pc)
            low = middle + 1;
        else
            count = middle;
    }
    return low ? table->header + (uintptr_t)rows[low - 1][1] : 0;
}

/* What all of a group of functions share (a CIE). */
struct common {
    uint64_t code_unit, data_unit, return_register;
    unsigned pointer_encoding;
    bool has_extras;
    struct cursor program;
};

static bool read_common(struct cursor in, struct common *common) {
    uint64_t id = read_fixed(&in, 4), version = read_fixed(&in, 1);
    const char *letters = (const char *)in.at;
    while (read_fixed(&in, 1))
        continue;
    if (in.failed || id != 0 || (letters[0] && letters[0] != 'z'))
        return false;
    common->code_unit = read_leb(&in, false);
    common->data_unit = read_leb(&in, true);
    common->return_register = version == 1 ? read_fixed(&in, 1) : read_leb(&in, false);
    common->has_extras = letters[0];
    struct cursor extras = take(&in, common->has_extras ? read_leb(&in, false) : 0);
    for (; *letters; letters++) {
        if (*letters == 'R')
            common->pointer_encoding = read_fixed(&extras, 1);
        else if (*letters == 'P')
            read_pointer(&extras, read_fixed(&extras, 1));
        else if (*letters == 'L')
            skip(&extras, 1);
    }
    common->program = in;
    return !in.failed && !extras.failed;
}

/* One row of the table that the entry's program describes, for the only registers that we follow. */
struct row {
    int32_t offset;
    int32_t fp_slot, return_slot;
    uint8_t kind;
    bool is_root;
};

struct machine {
    const struct common *common;
    uintptr_t location, pc;
    struct row row, initial, remembered[MAX_REMEMBERED];
    unsigned remembered_count;
};

static void set_slot(struct machine *machine, uint64_t reg, int slot) {
    if (reg == DWARF_FP)
        machine->row.fp_slot = slot;
    if (reg == machine->common->return_register)
        machine->row.return_slot = slot;
}

static void save_at(struct machine *machine, uint64_t reg, uint64_t units) {
    set_slot(machine, reg, rule_slot((int64_t)(units * machine->common->data_unit)));
}

static void restore(struct machine *machine, uint64_t reg) {
    set_slot(machine, reg, reg == DWARF_FP ? machine->initial.fp_slot : machine->initial.return_slot);
}

static void set_offset(struct machine *machine, uint64_t offset) {
    machine->row.offset = (int64_t)offset == (int32_t)offset ? (int32_t)offset : INT32_MAX;
}

static void set_base(struct machine *machine, uint64_t reg) {
    machine->row.kind = reg == DWARF_SP ? RULE_SP : reg == DWARF_FP ? RULE_FP : RULE_NONE;
}

/* Knows the three expressions that compilers, linkers and OpenSSL write. */
static void set_expression(struct machine *machine, struct cursor in) {
    uint64_t base = read_fixed(&in, 1) - OP_REGISTER_0, offset = read_leb(&in, true), next = read_fixed(&in, 1);
    machine->row.kind = RULE_NONE;
    if (base == DWARF_FP && next == OP_DEREF && in.at == in.end) {
        machine->row.kind = RULE_AT_FP;
    } else if (base == DWARF_SP && next == OP_DEREF) {
        if (read_fixed(&in, 1) == OP_PLUS_CONSTANT && read_leb(&in, false) == 8 && in.at == in.end)
            machine->row.kind = RULE_AT_SP;
    } else if (base == DWARF_SP && next == OP_REGISTER_0 + machine->common->return_register && skip(&in, 3)) {
        /* A PLT stub: one more word is on the stack from a given byte of its 16. */
        machine->row.kind = RULE_SP;
        offset += (machine->pc & 15) >= read_fixed(&in, 1) - OP_LITERAL_0 ? 8 : 0;
    }
    set_offset(machine, offset);
}

/* The instructions that name a register first. */
static void run_on_register(struct machine *machine, struct cursor *in, unsigned op, uint64_t reg) {
    switch (op) {
    case 0x05: /* offset_extended */
    case 0x11: /* offset_extended_sf */
        save_at(machine, reg, read_leb(in, op == 0x11));
        break;
    case 0x06: /* restore_extended */
        restore(machine, reg);
        break;
    case 0x07: /* undefined */
        machine->row.is_root |= reg == machine->common->return_register;
        set_slot(machine, reg, RULE_LOST);
        break;
    case 0x08: /* same_value */
        set_slot(machine, reg, RULE_UNCHANGED);
        break;
    case 0x09: /* register */
    case 0x14: /* val_offset */
    case 0x15: /* val_offset_sf */
    case 0x2f: /* GNU_negative_offset_extended */
        read_leb(in, false);
        set_slot(machine, reg, RULE_LOST);
        break;
    case 0x0c: /* def_cfa */
        set_base(machine, reg);
        set_offset(machine, read_leb(in, false));
        break;
    case 0x12: /* def_cfa_sf */
        set_base(machine, reg);
        set_offset(machine, read_leb(in, true) * machine->common->data_unit);
        break;
    case 0x0d: /* def_cfa_register */
        set_base(machine, reg);
        break;
    case 0x10: /* expression */
    case 0x16: /* val_expression */
        skip(in, read_leb(in, false));
        set_slot(machine, reg, RULE_LOST);
        break;
    default:
        in->failed = true;
    }
}

static void run_extended(struct machine *machine, struct cursor *in, unsigned op) {
    switch (op) {
    case 0x00: /* nop */
    case 0x2d: /* AARCH64_negate_ra_state: signatures are always masked off */
        break;
    case 0x01: /* set_loc */
        machine->location = read_pointer(in, machine->common->pointer_encoding);
        break;
    case 0x02: /* advance_loc1, 2 and 4 */
    case 0x03:
    case 0x04:
        machine->location += read_fixed(in, 1U << (op - 0x02)) * machine->common->code_unit;
        break;
    case 0x0a: /* remember_state */
        in->failed |= machine->remembered_count == MAX_REMEMBERED;
        if (!in->failed)
            machine->remembered[machine->remembered_count++] = machine->row;
        break;
    case 0x0b: /* restore_state */
        in->failed |= machine->remembered_count == 0;
        if (!in->failed)
            machine->row = machine->remembered[--machine->remembered_count];
        break;
    case 0x0e: /* def_cfa_offset */
        set_offset(machine, read_leb(in, false));
        break;
    case 0x13: /* def_cfa_offset_sf */
        set_offset(machine, read_leb(in, true) * machine->common->data_unit);
        break;
    case 0x0f: /* def_cfa_expression */
        set_expression(machine, take(in, read_leb(in, false)));
        break;
    case 0x2e: /* GNU_args_size */
        read_leb(in, false);
        break;
    default:
        run_on_register(machine, in, op, read_leb(in, false));
    }
}

static bool run(struct machine *machine, struct cursor in) {
    while (in.at < in.end && !in.failed && machine->location <= machine->pc) {
        unsigned op = read_fixed(&in, 1), operand = op & 0x3f;
        if (op >> 6 == 1)
            machine->location += operand * machine->common->code_unit;
        else if (op >> 6 == 2)
            save_at(machine, operand, read_leb(&in, false));
        else if (op >> 6 == 3)
            restore(machine, operand);
        else
            run_extended(machine, &in, op);
    }
    return !in.failed;
}

bool cfi_find(const struct cfi_table *table, uintptr_t pc, struct rule *rule, uintptr_t *function_start) {
    uintptr_t entry = table->header ? search_index(table, pc) : 0;
    if (!entry)
        return false;
    struct cursor in = open_entry(table, entry);
    struct common common = {0};
    if (!read_common(open_entry(table, entry + 4 - read_fixed(&in, 4)), &common))
        return false;
    uintptr_t start = read_pointer(&in, common.pointer_encoding);
    if (pc - start >= read_pointer(&in, common.pointer_encoding & FORM_MASK))
        return false;
    if (common.has_extras)
        skip(&in, read_leb(&in, false));

    struct machine machine = {.common = &common, .location = start, .pc = pc};
    bool understood = run(&machine, common.program);
    machine.initial = machine.row;
    understood = understood && run(&machine, in);
    const struct row *row = &machine.row;
    *rule = row->is_root ? (struct rule){.kind = RULE_ROOT}
                         : rule_make(understood ? row->kind : RULE_NONE, row->offset, row->fp_slot, row->return_slot);
    *function_start = start;
    return true;
}
