#include "cli/output.h"

#include <errno.h>
#include <string.h>

#include "common/log.h"
#include "common/options.h"

static int failure; /* the errno of a write that failed */

void output_write(const char *bytes, size_t count) {
    if (fwrite(bytes, 1, count, stdout) < count)
        failure = errno;
}

int output_result(const struct buffer *text, bool has_finding) {
    if (text->failed) {
        log_error("write the output: out of memory");
        return EXIT_BAD_INPUT;
    }
    output_write(buffer_text(text), text->length);
    return has_finding ? EXIT_FINDING : EXIT_FINE;
}

void output_flush(void) {
    if (fflush(stdout) != 0)
        failure = errno;
}

void output_check(void) {
    output_flush();
    if (!ferror(stdout))
        return;
    /* stdio keeps no cause for a write that failed inside printf. */
    log_error("write the output: %s", failure ? strerror(failure) : "part of it was lost");
    _exit(EXIT_BAD_INPUT);
}

void output_foreign_text(FILE *out, const char *text) {
    for (const unsigned char *at = (const unsigned char *)text; *at; at++) {
        bool is_c1_control = at[0] == 0xc2 && at[1] >= 0x80 && at[1] < 0xa0;
        fputc(*at < ' ' || *at == 0x7f || is_c1_control ? '?' : *at, out);
        at += is_c1_control;
    }
}

void output_interval(double low, double high, const char *outcome) {
    char interval[64];
    snprintf(interval, sizeof interval, "%+.1f to %+.1f", low, high);
    printf("%19s  %-7s", interval, outcome);
}
