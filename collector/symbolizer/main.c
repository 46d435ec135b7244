/* podprof-symbolizer: does one job for the collector, as terms.h describes, and exits. */
#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>

#include "collector/symbolizer/answer.h"
#include "collector/symbolizer/download.h"
#include "collector/symbolizer/sandbox.h"
#include "collector/symbolizer/terms.h"
#include "common/file.h"
#include "common/options.h"
#include "common/symbols/debug_contents.h"

static const struct usage usage = {.command = SYMBOLIZER_PROGRAM,
                                   .synopsis = "inspect | name | fetch BUILD_ID BYTES",
                                   .summary = "Reads debug files for podprof-collector, which runs it.",
                                   .options = (struct option_spec[]){{0}},
                                   .takes_operands = true};

static bool inspect(struct buffer *out, struct error *err) {
    struct debug_contents contents;
    return sandbox_enter(err) && debug_contents_read(SYMBOLIZER_FILE_FD, &contents, err) &&
           (buffer_printf(out, "%s %d", contents.build_id, contents.has_lines) || error_no_memory(err));
}

static bool name(struct buffer *out, struct error *err) {
    AUTO(buffer_release) struct buffer addresses = {0};
    return sandbox_enter(err) &&
           file_read_fd(STDIN_FILENO, SYMBOLIZER_MAX_ADDRESSES * sizeof(uint64_t), &addresses, err) &&
           answer_write(SYMBOLIZER_FILE_FD, (const uint64_t *)addresses.data, addresses.length / sizeof(uint64_t), out,
                        err);
}

static bool do_job(int count, char **words, struct buffer *out, struct error *err) {
    if (count == 1 && strcmp(words[0], "inspect") == 0)
        return inspect(out, err);
    if (count == 1 && strcmp(words[0], "name") == 0)
        return name(out, err);
    if (count == 3 && strcmp(words[0], "fetch") == 0)
        return download_debug_file(words[1], words[2], out, err);
    options_refuse(&usage, "name a job");
}

int main(int argc, char **argv) {
    int first = options_parse(&usage, argc, argv);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    AUTO(buffer_release) struct buffer out = {0};
    struct error err;
    if (do_job(argc - first, argv + first, &out, &err))
        return file_write_fd(STDOUT_FILENO, out.data, out.length, &err) ? EXIT_FINE : SYMBOLIZER_FAILED;
    fputs(err.text, stdout);
    if (err.code == EINVAL)
        return SYMBOLIZER_BAD_FILE;
    return err.code == ENOENT ? SYMBOLIZER_NOT_FOUND : SYMBOLIZER_FAILED;
}
