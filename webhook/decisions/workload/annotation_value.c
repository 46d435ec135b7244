#include "webhook/decisions/workload/annotation_value.h"

#include "common/flag.h"
#include "contract/profile_types.h"
#include "contract/runtimes.h"
#include "webhook/decisions/text/words.h"
#include "webhook/decisions/workload/quantity.h"

/* Both return false. */
static bool advise(const struct annotation_facts *facts, char *advice) {
    snprintf(advice, ANNOTATION_ADVICE_SIZE, "%s", facts->advice);
    return false;
}

static bool suggest(const char *const *choices, struct span word, char *advice) {
    snprintf(advice, ANNOTATION_ADVICE_SIZE, "did you mean \"%s\"?", words_nearest(choices, word));
    return false;
}

static bool parse_flag(const char *text, struct span word, int64_t *number, char *advice) {
    bool flag;
    if (!flag_parse(text, &flag))
        return suggest(WORDS("true", "false", "yes", "no", "off", "on", "enabled", "disabled"), word, advice);
    *number = flag;
    return true;
}

static bool names_a_runtime(struct span word) {
    for (const struct runtime_facts *runtime = runtimes; runtime < runtimes + RUNTIME_COUNT; runtime++)
        if (words_find(WORDS(runtime->name), word) >= 0 || words_find(runtime->aliases, word) >= 0)
            return true;
    return false;
}

static bool parse_choice(const struct annotation_facts *facts, struct span word, int64_t *number, char *advice) {
    int choice = words_find(facts->choices, word);
    if (choice >= 0) {
        *number = choice;
        return true;
    }
    if (facts->kind == ANNOTATION_IS_RUNTIME && names_a_runtime(word))
        return advise(facts, advice);
    return suggest(facts->choices, word, advice);
}

/* Of several wrong words, the last gets the hint. */
static bool parse_types(const char *text, struct span trimmed, int64_t *number, char *advice) {
    struct profile_type_list list = profile_types_parse(text);
    if (list.types)
        *number = list.types;
    if (list.types && !list.unknown)
        return true;
    struct span wrong = trimmed;
    for (; list.unknown; list = profile_types_parse(wrong.at + wrong.length))
        wrong = (struct span){list.unknown, list.unknown_length};
    const char *names[PROFILE_TYPE_COUNT + 1] = {0};
    for (enum profile_type type = 0; type < PROFILE_TYPE_COUNT; type++)
        names[type] = profile_type_name(type);
    return suggest(names, wrong, advice);
}

static bool read_integer(struct span word, int64_t *integer) {
    *integer = strtoll(word.at, NULL, 10);
    return word.length && strspn(word.at, "0123456789") == word.length;
}

static bool read_quantity(struct span word, int64_t *thousandths) {
    char text[32];
    if (word.length >= sizeof text)
        return false;
    snprintf(text, sizeof text, "%.*s", SPAN_ARGS(word));
    return quantity_parse(text, thousandths);
}

static bool parse_amount(const struct annotation_facts *facts, struct span word, int64_t *number, char *advice) {
    int64_t amount;
    bool is_read = facts->kind == ANNOTATION_IS_QUANTITY ? read_quantity(word, &amount) : read_integer(word, &amount);
    if (!is_read || amount < facts->least || amount > facts->most)
        return advise(facts, advice);
    *number = amount;
    return true;
}

static bool has_an_item(const char *list) {
    return words_next(&list, &(struct span){0});
}

bool annotation_value_parse(enum annotation annotation, const char *text, int64_t *number,
                            char advice[static ANNOTATION_ADVICE_SIZE]) {
    const struct annotation_facts *facts = &annotation_table[annotation];
    struct span word = span_trim(span_of(text));
    *number = facts->fallback;
    switch (facts->kind) {
    case ANNOTATION_IS_TEXT:
        break;
    case ANNOTATION_IS_FLAG:
        return parse_flag(text, word, number, advice);
    case ANNOTATION_IS_CHOICE:
    case ANNOTATION_IS_RUNTIME:
        return parse_choice(facts, word, number, advice);
    case ANNOTATION_IS_TYPES:
        return parse_types(text, word, number, advice);
    case ANNOTATION_IS_INTEGER:
    case ANNOTATION_IS_QUANTITY:
        return parse_amount(facts, word, number, advice);
    case ANNOTATION_IS_CONTAINERS:
        return has_an_item(word.at) || advise(facts, advice);
    }
    return true;
}
