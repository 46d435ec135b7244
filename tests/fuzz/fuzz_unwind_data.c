/* The readers of .eh_frame and of instructions, as the agent uses them. A seed has a CIE at its start and an FDE in its
 * middle. */
#include <stdlib.h>
#include <string.h>

#include "agent/arch/x86_64/decode.h"
#include "agent/unwind/cfi.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    for (size_t at = 0; at + X86_LOOKAHEAD <= size; at += x86_decode(data + at).length)
        continue;

    /* An index with one entry, which points at the input's middle, so that every run gets as far as the entries. */
    const int32_t index[] = {0x3b031b01, 0, 1, 0, (int32_t)(5 * sizeof(int32_t) + size / 2)};
    uint8_t *table = malloc(sizeof index + size);
    memcpy(table, index, sizeof index);
    memcpy(table + sizeof index, data, size);
    uintptr_t low = (uintptr_t)table, high = low + sizeof index + size, start;
    struct rule rule;
    for (uintptr_t pc = high - size / 2; pc < high + 512; pc += 61) {
        cfi_find(&(struct cfi_table){low, low, high}, pc, &rule, &start);
        cfi_use_of_spare(&(struct cfi_table){low, low, high}, pc);
        cfi_find(&(struct cfi_table){low + sizeof index, low, high}, pc, &rule, &start);
    }
    free(table);
    return 0;
}
