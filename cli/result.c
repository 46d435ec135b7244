#include "cli/result.h"

#include "common/error.h"
#include "common/log.h"
#include "common/options.h"

int print_result(const struct buffer *text, bool has_finding) {
    if (text->failed) {
        struct error err;
        error_no_memory(&err);
        log_error("write the result: %s", err.text);
        return EXIT_BAD_INPUT;
    }
    if (text->length) {
        /* The last byte waits in stdio's buffer, so that the check at the exit meets a failure anew and learns its
         * cause. */
        fwrite(text->data, 1, text->length - 1, stdout);
        putchar(text->data[text->length - 1]);
    }
    return has_finding ? EXIT_FINDING : EXIT_FINE;
}
