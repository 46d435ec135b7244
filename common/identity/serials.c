#include "common/identity/serials.h"

#include <ctype.h>

#define SEPARATORS "-_.+~"
enum { SHORT_HASH = 7, USUAL_HASH = 8, DATE_DIGITS = 8, LONG_NUMBER = 9, MOST_VERSION_BYTES = 64 };

static bool is_word(struct span text) {
    return text.length > 1 && span_is_all(span_after(text, 1), SMALL_LETTERS) && span_has_any(text, "aeiouyAEIOU");
}

bool serials_look_random(struct span text) {
    if (!span_has_any(text, CAPITALS))
        return false;
    for (size_t length; text.length; text = span_after(text, length)) {
        length = 1 + span_until(span_after(text, 1), CAPITALS).length;
        struct span word = span_first(text, length);
        bool is_api_version = length == 2 && is_one_of(word.start[0], "vV") && is_one_of(word.start[1], DIGITS);
        if (!is_word(word) && !is_api_version)
            return true;
    }
    return false;
}

/* ---- Each of these gives the length of what it finds at the start of a word, or 0 ---- */

static size_t word_length(struct span text) {
    size_t length = 0;
    while (length < text.length && isalnum((unsigned char)text.start[length]))
        length++;
    return length;
}

static size_t uuid_length(struct span text) {
    static const char form[] = "xxxxxxxx-xxxx-xxxx-xxxx-xxxxxxxxxxxx";
    for (size_t i = 0; form[i]; i++)
        if (!is_one_of(span_at(text, i), form[i] == 'x' ? HEX_DIGITS : "-"))
            return 0;
    return strlen(form);
}

static bool is_date(struct span word) {
    return word.length == DATE_DIGITS && span_is_all(word, DIGITS) && span_starts(word, "20") && word.start[4] <= '1' &&
           word.start[6] <= '3';
}

/* 20270104-1200, 20270104T120000Z and 2027-01-04T12-00-00. A date alone may be an API's version. */
static size_t time_length(struct span text) {
    static const char *const forms[] = {"20dddddd-dddd", "20dd-dd-dd-dd-dd", "20dd-dd-dd-dddd"};
    for (size_t i = 0; i < COUNT_OF(forms); i++) {
        size_t at = 0;
        for (char wanted; (wanted = forms[i][at]); at++)
            if (!is_one_of(span_at(text, at), wanted == 'd' ? DIGITS : wanted == '-' ? "-_.:T" : (char[]){wanted, 0}))
                break;
        if (!forms[i][at])
            return at + span_run(span_after(text, at), DIGITS "-:Z");
    }
    return 0;
}

static size_t hash_length(struct span text, bool is_date_one) {
    struct span word = span_first(text, word_length(text));
    if (word.length < SHORT_HASH || !span_is_all(word, HEX_DIGITS) || (is_date(word) && !is_date_one))
        return 0;
    if (word.length < USUAL_HASH && (!span_has_any(word, DIGITS) || span_is(word, "ed25519")))
        return 0;
    return uuid_length(text) ?: word.length;
}

/* What may follow a version's numbers: -rc.1, .Final, +12, or the letter of 1.1.1w. */
static size_t qualifier_length(struct span text) {
    size_t separator = is_one_of(span_at(text, 0), SEPARATORS);
    struct span word = span_after(text, separator);
    word = span_first(word, word_length(word));
    struct span letters = span_until(word, DIGITS);
    bool is_known = !letters.length || (!separator && letters.length == 1) ||
                    span_is_among(letters, "rc RC alpha beta dev pre post M SNAPSHOT Final RELEASE GA");
    return word.length && is_known ? separator + word.length : 0;
}

static size_t version_length(struct span text, size_t least_numbers) {
    text = span_first(text, MOST_VERSION_BYTES);
    size_t at = span_starts(text, "v"), numbers = 0;
    for (size_t digits; (digits = span_run(span_after(text, at + (numbers > 0)), DIGITS));) {
        at += digits + (numbers++ > 0);
        if (span_at(text, at) != '.')
            break;
    }
    if (numbers < least_numbers)
        return 0;
    for (size_t length; (length = qualifier_length(span_after(text, at)));)
        at += length;
    return at;
}

/* ---- A whole name ---- */

static void drop_separator(struct buffer *out, size_t start) {
    if (!out->failed && out->length > start && is_one_of(out->data[out->length - 1], SEPARATORS))
        out->data[--out->length] = '\0';
}

/* Writes the word, less a number that is joined to it, as in python3.11 or go-build123456789. Returns what it took. */
static size_t write_word(struct buffer *out, struct span text, enum path_part part) {
    struct span word = span_first(text, word_length(text) ?: 1), letters = span_until(word, DIGITS);
    size_t version = 0, kept = word.length;
    if (part != PART_SOURCE && letters.length < word.length &&
        span_is_among(letters, "python libpython pypy go node ruby perl php lua jdk"))
        version = version_length(span_after(text, letters.length), 2);
    while (kept && isdigit((unsigned char)word.start[kept - 1]))
        kept--;
    bool is_numbered = word.length - kept >= (part == PART_BINARY ? SHORT_HASH : LONG_NUMBER);
    span_write(out, version ? letters : is_numbered ? span_first(word, kept) : word);
    return version ? letters.length + version : word.length;
}

/* Java puts its number straight after the 64 of x86_64. */
static size_t write_architecture(struct buffer *out, struct span text) {
    size_t length = span_starts(text, "x86_64")     ? strlen("x86_64")
                    : span_starts(text, "aarch_64") ? strlen("aarch_64")
                                                    : 0;
    span_write(out, span_first(text, length));
    return length;
}

void serials_write_without(struct buffer *out, struct span name, enum path_part part) {
    size_t start = out->length;
    for (size_t at = 0, length; at < name.length; at += length) {
        struct span rest = span_after(name, at);
        bool is_after_name = at > 0 && part != PART_SOURCE;
        if (rest.start[0] == '@' && at > 0 && part == PART_FOLDER && version_length(span_after(rest, 1), 1))
            break;
        if ((length = time_length(rest) ?: hash_length(rest, is_after_name))) {
            if (part == PART_BINARY)
                drop_separator(out, start);
            else
                buffer_append_text(out, "*");
        } else if ((length = version_length(rest, is_after_name ? 2 : 3))) {
            drop_separator(out, start);
        } else {
            length = write_architecture(out, rest) ?: write_word(out, rest, part);
        }
    }
    if (out->length == start && name.length)
        buffer_append_text(out, "*");
}
