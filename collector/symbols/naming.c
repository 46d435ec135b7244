#include "collector/symbols/naming.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/param.h>

#include "common/clock.h"

enum { POLL_MILLISECONDS = 5 };

bool name_sources_open(struct name_sources *sources, const char *data_folder, int64_t max_bytes, const char *debuginfod,
                       struct error *err) {
    return (sources->shelf = shelf_open(data_folder, max_bytes, err)) &&
           (sources->library = library_start(sources->shelf, err)) &&
           (!debuginfod || (sources->fetcher = fetcher_start(sources->shelf, debuginfod, err)));
}

void name_sources_close(struct name_sources *sources) {
    fetcher_stop(sources->fetcher);
    library_stop(sources->library);
    shelf_close(sources->shelf);
}

void name_sources_metrics(const struct name_sources *sources, struct buffer *out) {
    shelf_metrics(sources->shelf, out);
    library_metrics(sources->library, out);
    if (sources->fetcher)
        fetcher_metrics(sources->fetcher, out);
}

struct naming naming_begin(const struct name_sources *sources, const char *namespace) {
    return (struct naming){.sources = sources,
                           .namespace = namespace,
                           .new_addresses_left = NAMING_MAX_NEW_ADDRESSES,
                           .builds.value_size = sizeof(struct build),
                           .patience = NAMING_MAX_WAIT_SECONDS * SECOND};
}

void naming_end(struct naming *naming) {
    struct library *library = naming->sources->library;
    library_lock(library);
    for (uint32_t id = 0; id < naming->builds.count; id++) {
        const struct build *build = table_value(&naming->builds, id);
        if (build->book)
            library_give_back(library, build->book);
    }
    library_unlock(library);
    table_release(&naming->builds);
}

static bool find_file(const struct naming *naming, const char *build_id, struct shelf_file *file) {
    const struct name_sources *sources = naming->sources;
    return (shelf_is_namespace(naming->namespace) && shelf_find(sources->shelf, naming->namespace, build_id, file)) ||
           (sources->fetcher && shelf_find(sources->shelf, SHELF_SHARED, build_id, file));
}

static struct build look_for(const struct naming *naming, const char *build_id) {
    const struct name_sources *sources = naming->sources;
    struct build build = {0};
    struct shelf_file file;
    bool is_shelved = find_file(naming, build_id, &file);
    if (!is_shelved && sources->fetcher) {
        build.fetch_asked = fetcher_ask(sources->fetcher, naming->namespace, build_id, &build.absence);
        is_shelved = !build.fetch_asked && find_file(naming, build_id, &file); /* it may have come just now */
    } else if (!is_shelved) {
        error_set(&build.absence, ENOENT, "none has been uploaded to this namespace");
    }
    if (is_shelved) {
        library_lock(sources->library);
        if (!(build.book = library_borrow(sources->library, &file)))
            error_no_memory(&build.absence);
        library_unlock(sources->library);
    }
    return build;
}

bool naming_is_full(const struct naming *naming) {
    return naming->builds.count == NAMING_MAX_BUILDS;
}

struct build *naming_find_build(struct naming *naming, const char *build_id) {
    uint32_t id = table_find(&naming->builds, build_id, strlen(build_id));
    if (id != TABLE_NONE)
        return table_value(&naming->builds, id);
    if (naming_is_full(naming) || (id = table_add(&naming->builds, build_id, strlen(build_id), NULL)) == TABLE_NONE)
        return NULL;
    struct build *build = table_value(&naming->builds, id);
    *build = look_for(naming, build_id);
    return build;
}

/* Returns until when the build is worth waiting for, or 0. Sets *has_news if what it lacked has come or has failed. */
static int64_t attend(struct naming *naming, uint32_t id, bool *has_news) {
    const struct name_sources *sources = naming->sources;
    const char *build_id = table_key(&naming->builds, id, NULL);
    struct build *build = table_value(&naming->builds, id);
    if (build->fetch_asked) {
        if (fetcher_is_coming(sources->fetcher, build_id))
            return build->fetch_asked + NAMING_FETCH_SECONDS * SECOND;
        *build = look_for(naming, build_id);
        *has_news = true;
    } else if (build->lacks_addresses) {
        library_lock(sources->library);
        int64_t asked = library_ask(sources->library, build->book);
        library_unlock(sources->library);
        if (asked)
            return asked + NAMING_READ_SECONDS * SECOND;
        build->lacks_addresses = false;
        *has_news = true;
    }
    return 0;
}

bool naming_await_more(struct naming *naming, const atomic_bool *is_unwanted) {
    bool has_news = false, may_rerun = naming->reruns++ < NAMING_MAX_RERUNS;
    for (int64_t give_up = clock_steady() + naming->patience;; poll(NULL, 0, POLL_MILLISECONDS)) {
        int64_t until = 0;
        for (uint32_t id = 0; id < naming->builds.count; id++) {
            int64_t worth_until = attend(naming, id, &has_news);
            until = MAX(until, worth_until);
        }
        int64_t now = clock_steady();
        naming->patience = give_up - now;
        if (!may_rerun || *is_unwanted || now >= MIN(until, give_up))
            return may_rerun && has_news;
    }
}
