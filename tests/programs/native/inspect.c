/* Reads "ADDRESS LENGTH" for each instruction of libc, as objdump saw it, and judges our reading of the code by that
 * and by libc's own unwind data. */
#include <dlfcn.h>

#include "agent/arch/x86_64/decode.h"
#include "agent/arch/x86_64/walk.h"
#include "agent/unwind/modules.h"
#include "tests/programs/native/work.h"

int main(void) {
    static struct code_walk walk;
    struct prober prober = {0};
    modules_start();
    const struct module *libc = &module_table[modules_find(&prober, (uintptr_t)dlsym(RTLD_NEXT, "qsort"), &(bool){0})];
    long count = 0, wrong_lengths = 0, calls = 0, inferred = 0, wrong_rules = 0;
    for (char line[64], *rest; fgets(line, sizeof line, stdin); count++) {
        uintptr_t at = libc->bias + strtoul(line, &rest, 16), start;
        struct x86_instruction instruction = x86_decode((const uint8_t *)at);
        wrong_lengths += instruction.length != strtoul(rest, NULL, 10);
        struct rule known, found;
        if (instruction.effect != X86_CALL || !cfi_find(&libc->cfi, at, &known, &start) || known.kind != RULE_SP)
            continue;
        calls++;
        if (x86_infer_rule(&walk, &prober, at + instruction.length, true, &found)) {
            inferred++;
            wrong_rules += found.kind != known.kind || found.offset != known.offset;
        }
    }
    printf("{\"count\": %ld, \"wrong_lengths\": %ld, \"calls\": %ld, \"inferred\": %ld, \"wrong_rules\": %ld}\n", count,
           wrong_lengths, calls, inferred, wrong_rules);
}
