#include "contract/sample_labels.h"

#include <stddef.h>

static bool is_digit(char letter) {
    return letter >= '0' && letter <= '9';
}

static bool is_letter(char letter) {
    return (letter >= 'a' && letter <= 'z') || (letter >= 'A' && letter <= 'Z');
}

/* Of the digits from `start` up to `end`. "log4j" and "C2 Compiler" have no count. */
static bool is_count(const char *name, size_t start, size_t end, size_t length, bool is_of_program) {
    if (end < length && is_letter(name[end]))
        return false;
    if (start && name[start - 1] == '.')
        return !is_of_program;
    if (!start || !is_letter(name[start - 1]))
        return true;
    bool is_initial_and_digit = end == start + 1 && (start == 1 || !is_letter(name[start - 2]));
    return !is_of_program && !is_initial_and_digit;
}

void name_fold(char folded[KERNEL_NAME_BYTES], const char *name, bool is_of_program) {
    size_t length = 0, written = 0;
    while (length < KERNEL_NAME_BYTES - 1 && name[length])
        length++;
    for (size_t at = 0; at < length;) {
        size_t end = at + 1;
        while (is_digit(name[at]) && end < length && is_digit(name[end]))
            end++;
        if (is_digit(name[at]) && is_count(name, at, end, length, is_of_program)) {
            folded[written++] = 'N';
            at = end;
        }
        while (at < end)
            folded[written++] = name[at++];
    }
    folded[written] = '\0';
}
