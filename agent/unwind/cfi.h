/* cfi.h: finds the rule for an address in a module's .eh_frame. Signal-safe, and reads nothing outside its bounds. */
#pragma once

#include "agent/unwind/rule.h"
#include "common/binary/source.h"

struct cfi_table {
    uintptr_t header;                   /* .eh_frame_hdr, or 0 */
    uintptr_t low, high;                /* the loaded segment that holds it and .eh_frame */
    const struct binary_source *source; /* by address; NULL if the module is in this process */
};

/* False if no entry covers `pc`. */
bool cfi_find(const struct cfi_table *table, uintptr_t pc, struct rule *rule, uintptr_t *function_start);

/* What a frame does with DWARF_SPARE. Too few frames rest on it to give it room in every rule. */
struct spare_use {
    int slot;         /* of the caller's value */
    struct rule rule; /* RULE_FP, with the spare register as the base; or RULE_NONE if it is not the base */
};

struct spare_use cfi_use_of_spare(const struct cfi_table *table, uintptr_t pc);
