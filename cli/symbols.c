/* podprof symbols upload: gives the collector debug files, with which it names stripped programs' frames. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/param.h>
#include <sys/random.h>

#include "cli/commands.h"
#include "cli/profiles/link.h"
#include "common/log.h"
#include "common/symbols/collector_terms.h"
#include "common/symbols/debug_contents.h"

/* A piece must arrive within the collector's 20 seconds, also over a slow line. */
enum { PIECE_BYTES = 1 << 20, MAX_ATTEMPTS = 5 };

static struct {
    const char *namespace;
    struct link_options link;
} settings;

static const struct usage usage = {
    .command = "podprof symbols",
    .synopsis = "upload -n NAMESPACE FILE... [options]",
    .summary = "Gives the collector unstripped programs and libraries, or their debug files. It then names the frames "
               "of the\nsame builds in that namespace's profiles, older ones too.",
    .options =
        (struct option_spec[]){
            {"namespace", "NAME", "The namespace that runs them; it may be left out with --endpoint", 'n',
             .text = &settings.namespace},
            LINK_OPTIONS(&settings.link),
            {0},
        },
    .takes_operands = true,
};

struct upload {
    int fd;
    int64_t size;
    uint64_t id;
    struct debug_contents contents;
};

static void release_upload(struct upload *upload) {
    release_fd(&upload->fd);
}

/* The collector checks it too, but only once it has all of it. */
static bool open_upload(const char *path, struct upload *upload, struct error *err) {
    if ((upload->fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC)) < 0)
        return error_errno(err, "open it");
    if (!debug_contents_read(upload->fd, &upload->contents, err))
        return false;
    if ((upload->size = lseek(upload->fd, 0, SEEK_END)) > SYMBOLS_MAX_FILE_BYTES)
        return error_set(err, EFBIG, "it is larger than the limit of %" PRId64 " GiB; build with -g1",
                         SYMBOLS_MAX_FILE_BYTES >> 30);
    return getrandom(&upload->id, sizeof upload->id, 0) > 0 || error_errno(err, "make an id for it");
}

static bool send_piece(struct link *link, const struct upload *upload, int64_t offset, struct http_reply *reply,
                       struct error *err) {
    AUTO(buffer_release) struct buffer piece = {0};
    AUTO(buffer_release) struct buffer path = {0};
    size_t count = (size_t)MIN(PIECE_BYTES, upload->size - offset);
    buffer_printf(&path, SYMBOLS_UPLOAD_PATH "?upload=%" PRIx64 "&size=%" PRId64 "&offset=%" PRId64, upload->id,
                  upload->size, offset);
    link_add_parameter(&path, "namespace", settings.namespace);
    if (path.failed || !buffer_reserve(&piece, count))
        return error_no_memory(err);
    if (pread(upload->fd, piece.data, count, offset) != (ssize_t)count)
        return error_set(err, EIO, "it cannot be read to its end");
    buffer_commit(&piece, count);
    return link_put(link, path.data, &piece, reply, err) && link_check_reply(reply, err);
}

/* Sets *status to that of the last reply, or to 0. */
static bool send_file(struct link *link, const struct upload *upload, int *status, struct error *err) {
    unsigned failures = 0;
    for (int64_t offset = 0; offset < upload->size;) {
        AUTO(http_reply_release) struct http_reply reply = {0};
        if (send_piece(link, upload, offset, &reply, err)) {
            offset += PIECE_BYTES;
            continue;
        }
        *status = reply.status;
        if (reply.status == 404 && offset == 0)
            return error_wrap(err, "the collector takes no debug files; upgrade it");
        /* A collector that restarts is first away, and has then forgotten the earlier pieces. */
        bool may_pass = reply.status == 503 || reply.status == 404 || (reply.status == 0 && offset > 0);
        if (!may_pass || ++failures == MAX_ATTEMPTS)
            return false;
        log_warning("trying again: %s", err->text);
        offset = reply.status == 404 ? 0 : offset;
        sleep(1U << (failures - 1));
    }
    return true;
}

/* Whether a failure of this status is the file's own, so that the next one may fare better. */
static bool is_about_the_file(int status) {
    return status == 400 || status == 429;
}

static void report(const char *path, const struct debug_contents *contents) {
    const char *gain = "with lines";
    if (!contents->has_lines)
        gain = "with functions but no lines (build with -g1 for those)";
    else if (contents->inflated_bytes > SYMBOLS_READER_BUDGET_BYTES / 2)
        gain = "with functions but no lines, as its DWARF is too large to inflate (use objcopy "
               "--decompress-debug-sections)";
    printf("Uploaded %s: build id %s, %s.\n", path, contents->build_id, gain);
}

static bool upload_all(struct link *link, char **paths, int count) {
    bool is_complete = true;
    for (int i = 0; i < count; i++) {
        AUTO(release_upload) struct upload upload = {.fd = -1};
        struct error err;
        int status = 0;
        bool is_open = open_upload(paths[i], &upload, &err);
        if (is_open && send_file(link, &upload, &status, &err)) {
            report(paths[i], &upload.contents);
            continue;
        }
        log_error("%s: %s", paths[i], err.text);
        if (is_open && !is_about_the_file(status))
            return false;
        is_complete = false;
    }
    return is_complete;
}

int command_symbols(int argc, char **argv) {
    int first = options_parse(&usage, argc, argv);
    if (first == argc || strcmp(argv[first++], "upload") != 0)
        options_refuse(&usage, "the only action is upload");
    if (first == argc)
        options_refuse(&usage, "name a file");
    if (!settings.namespace && !settings.link.endpoint)
        options_refuse(&usage, "--namespace is required");
    AUTO(link_close) struct link link = {.options = &settings.link, .role = "podprof-symbol-uploader"};
    struct error err;
    if (link_open(&link, &err))
        return upload_all(&link, argv + first, argc - first) ? EXIT_FINE : EXIT_BAD_INPUT;
    log_error("%s", err.text);
    return EXIT_BAD_INPUT;
}
