#include "webhook/decisions/version/kind.h"

#include <ctype.h>

#include "webhook/decisions/version/calendar.h"

const char *const version_kind_names[] = {"release", "commit", "build", "digest", NULL};

/* Names that move on to each new build, whatever number stands beside them. */
static const char *const floating_words[] = {"latest",  "nightly", "snapshot", "daily",   "weekly", "unstable",
                                             "rolling", "head",    "tip",      "current", NULL};
/* Names that follow a series (2.1-stable), but only describe a full number (2.1.3-stable). */
static const char *const channel_words[] = {"stable", "edge", "canary", "next", "lts", "mainline", NULL};
/* A number after one of these says what the build runs on, or where, and not which build it is. */
static const char *const platform_words[] = {"alpine",     "debian",      "ubuntu",  "centos",     "rhel",
                                             "ubi",        "fedora",      "rocky",   "rockylinux", "alma",
                                             "almalinux",  "amazonlinux", "al",      "el",         "oraclelinux",
                                             "suse",       "leap",        "photon",  "windows",    "windowsservercore",
                                             "nanoserver", "ltsc",        "python",  "py",         "pypy",
                                             "java",       "jdk",         "jre",     "openjdk",    "temurin",
                                             "corretto",   "node",        "nodejs",  "php",        "ruby",
                                             "perl",       "go",          "golang",  "dotnet",     "net",
                                             "scala",      "gcc",         "clang",   "cuda",       "cu",
                                             "cudnn",      "rocm",        "x",       "amd",        "arm",
                                             "armv",       "aarch",       "ppc",     "east",       "west",
                                             "north",      "south",       "central", "northeast",  "southeast",
                                             "zone",       "region",      NULL};
/* A number joined to one of these counts builds: build42, r26. */
static const char *const counter_words[] = {"b", "build", "r", "rev", "pr", "mr", "ci", "run", "cl", NULL};

enum { HASH_MIN_DIGITS = 6, HASH_MAX_DIGITS = 64, LONG_COUNTER_DIGITS = 4, STAMP_DIGITS = 6, COMMIT_DIGITS = 7 };

struct evidence {
    struct span release;
    bool has_date, has_hash, has_counter, has_stamp, may_be_commit, has_floating_word, has_channel, has_wildcard;
    bool has_time, ends_dirty; /* a hash or a number after the mark may tell one dirty tree from the next */
};

static size_t run_length(const char *text, int (*is_wanted)(int)) {
    size_t length = 0;
    while (is_wanted((unsigned char)text[length]))
        length++;
    return length;
}

bool version_is_hash(struct span word) {
    size_t prefix = 0;
    for (const char *const *name = WORDS("git", "sha", "g"); *name && !prefix; name++)
        if (word.length > strlen(*name) && text_starts_with(word.at, *name))
            prefix = strlen(*name);
    size_t length = word.length - prefix, digits = 0;
    for (size_t i = prefix; i < word.length; i++) {
        if (!isxdigit((unsigned char)word.at[i]))
            return false;
        digits += isdigit((unsigned char)word.at[i]) != 0;
    }
    if (length < HASH_MIN_DIGITS || length > HASH_MAX_DIGITS)
        return false;
    if (digits == length)
        return length >= 20 || (prefix && length >= COMMIT_DIGITS); /* too long for a time, or marked as a hash */
    if (digits)
        return true;
    bool is_english = words_find(WORDS("defaced", "effaced", "acceded"), word) >= 0;
    return length >= COMMIT_DIGITS && !is_english;
}

/* The length of 1.2.3 at `text`, stopping before a part that is really a hash, a date or a time. */
static size_t number_length(const char *text, unsigned *parts) {
    size_t length = run_length(text, isdigit);
    for (*parts = 1; text[length] == '.' && isdigit((unsigned char)text[length + 1]); ++*parts) {
        const char *next = text + length + 1;
        size_t digits = run_length(next, isdigit);
        if (version_is_hash((struct span){next, run_length(next, isalnum)}) || calendar_match_time(next) ||
            (digits >= 8 && calendar_match_date(next)))
            break;
        length += 1 + digits;
    }
    return length;
}

static bool is_digest(const char *version) {
    size_t name = run_length(version, isalnum);
    if (words_find(WORDS("sha256", "sha384", "sha512"), (struct span){version, name}) < 0 || !version[name])
        return false;
    size_t digits = run_length(version + name + 1, isxdigit);
    return digits >= 12 && !version[name + 1 + digits];
}

/* The ".x" of 1.4.x. */
static bool is_wildcard_part(const char *text) {
    return text[0] == '.' && text[1] && strchr("xX*+", text[1]) && !isalnum((unsigned char)text[2]);
}

/* For a number of so many digits that is no release. `letters` are joined to its front. */
static bool counts_builds(struct span letters, size_t digits, bool begins_word) {
    if (!letters.length)
        return !begins_word;
    return words_find(counter_words, letters) >= 0 || digits >= LONG_COUNTER_DIGITS;
}

/* Weighs the number at `number`, which `letters` are joined to and `previous` stands before. Returns its end. */
static const char *weigh_number(struct evidence *evidence, const char *number, struct span letters,
                                struct span previous, bool is_first) {
    bool is_marked = words_find(WORDS("v", "ver", "version", "rel", "release"), letters) >= 0;
    size_t date = calendar_match_date(number), time = calendar_match_time(number);
    bool is_calendar_version = date && !time && number[4] == '.' && !evidence->release.length;
    if (is_calendar_version) {
        evidence->has_stamp = true;
    } else if (date || time) {
        evidence->has_date = true;
        evidence->has_time |= time > 0;
        return number + (time ?: date);
    }
    unsigned parts;
    size_t length = number_length(number, &parts), suffix = run_length(number + length, isalnum);
    const char *end = number + length;
    bool follows_platform = words_find(platform_words, letters.length ? letters : previous) >= 0;
    bool is_stamp = parts == 1 && length >= STAMP_DIGITS;
    if (follows_platform && !is_stamp)
        return end;
    bool is_word = suffix > 1 && run_length(end, isalpha) == suffix; /* 64bit */
    /* A leading number names a series if it is small or has a variant: 16, 8-jre8. Else it counts builds: 1234. */
    bool is_series = is_first && !letters.length && !is_word && (length <= 2 || (*end && length <= STAMP_DIGITS));
    if (parts > 1 || is_marked || is_series) {
        const char *start = letters.length == 1 && is_marked ? letters.at : number;
        if (!evidence->release.length)
            evidence->release = (struct span){start, (size_t)(end - start)};
        evidence->has_wildcard |= is_wildcard_part(end);
    } else if (counts_builds(letters, length, is_word)) {
        evidence->has_counter = true;
        evidence->has_stamp |= length >= STAMP_DIGITS;
        evidence->may_be_commit |= length >= COMMIT_DIGITS && !letters.length;
    }
    return end;
}

/* As `git describe --dirty` and Skaffold write it, or setuptools_scm: 1.2.dev3+g9f86d08.d20261225. */
static bool marks_dirty_tree(struct span word, const struct evidence *before) {
    bool is_dated = before->has_hash && word.at[-1] == '.' && *word.at == 'd' && word.length == sizeof "20261225" &&
                    calendar_match_date(word.at + 1);
    return is_dated || words_find(WORDS("dirty", "uncommitted"), word) >= 0;
}

static bool is_long_number(struct span word) {
    return run_length(word.at, isdigit) >= STAMP_DIGITS;
}

static struct evidence gather(const char *version) {
    struct evidence evidence = {.release = {version, 0}, .has_wildcard = strpbrk(version, "*^<>|") || *version == '~'};
    struct span previous = {version, 0};
    for (const char *at = version; *at;) {
        struct span word = {at, run_length(at, isalnum)}, letters = {at, run_length(at, isalpha)};
        if (!word.length) {
            at++;
            continue;
        }
        if (version_is_hash(word) || is_long_number(word))
            evidence.ends_dirty = false;
        if (marks_dirty_tree(word, &evidence)) {
            evidence.ends_dirty = true;
        } else if (version_is_hash(word)) {
            evidence.has_hash = true;
        } else {
            evidence.has_floating_word |= words_find(floating_words, letters) >= 0;
            evidence.has_channel |= words_find(channel_words, letters) >= 0;
            if (letters.length < word.length)
                at = weigh_number(&evidence, at + letters.length, letters, previous, at == version);
        }
        /* x86_64 goes on with its platform; alpine3-42 does not. */
        previous = letters.length == word.length || text_starts_with(word.at, "x86") ? letters : (struct span){at, 0};
        at += run_length(at, isalnum);
    }
    return evidence;
}

struct version_shape version_classify(const char *version) {
    if (is_digest(version))
        return (struct version_shape){.kinds = VERSION_DIGEST, .release = {version, 0}};
    struct evidence evidence = gather(version);
    struct version_shape shape = {.release = evidence.release};
    const char *first_dot = memchr(shape.release.at, '.', shape.release.length);
    bool is_full_number = first_dot && first_dot != memrchr(shape.release.at, '.', shape.release.length);
    bool is_pinned = evidence.has_date || evidence.has_hash || evidence.has_stamp;
    bool follows_series = evidence.has_channel && !is_full_number && !evidence.has_counter;
    shape.floats = !is_pinned && (evidence.has_floating_word || evidence.has_wildcard || follows_series);
    shape.is_dirty = evidence.ends_dirty && !evidence.has_time;
    if (shape.floats || shape.is_dirty)
        shape.kinds = 0;
    else if (evidence.has_date)
        shape.kinds = VERSION_BUILD;
    else if (evidence.has_hash)
        shape.kinds = VERSION_COMMIT;
    else if (shape.release.length)
        shape.kinds = VERSION_RELEASE;
    else if (evidence.has_counter)
        shape.kinds = VERSION_BUILD | (evidence.may_be_commit ? VERSION_COMMIT : 0);
    return shape;
}
