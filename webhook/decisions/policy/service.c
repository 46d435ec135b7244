#include "webhook/decisions/policy/service.h"

#include <ctype.h>
#include <errno.h>

#include "common/buffer.h"
#include "webhook/decisions/version/per_run.h"

enum field { FIELD_IMAGE, FIELD_NAMESPACE, FIELD_WORKLOAD, FIELD_CONTAINER, FIELD_LABEL };
enum { LABEL_KEY_MAX_BYTES = 317 };

static const char *const field_names[] = {"{image}", "{namespace}", "{workload}", "{container}", "{label:KEY}", NULL};
static const char label_opening[] = "{label:";

/* The next literal text or {field} of a template. */
static struct span next_piece(const char *at) {
    return (struct span){at, *at == '{' ? text_length_through(at, '}') : strcspn(at, "{")};
}

static int find_field(struct span piece) {
    bool is_label = text_starts_with(piece.at, label_opening) && piece.at[piece.length - 1] == '}' &&
                    piece.length > strlen(label_opening) + 1;
    return is_label ? FIELD_LABEL : words_find(field_names, piece);
}

bool service_check_template(const char *template, struct error *err) {
    bool names_something = false;
    for (struct span piece = next_piece(template); piece.length; piece = next_piece(piece.at + piece.length)) {
        if (*piece.at == '{' && find_field(piece) < 0)
            return error_set(err, EINVAL, "service has the unknown field %.*s; did you mean %s?", SPAN_ARGS(piece),
                             words_nearest(field_names, piece));
        for (size_t i = 0; i < piece.length; i++)
            names_something |= isalnum((unsigned char)piece.at[i]) != 0;
    }
    return names_something || error_set(err, EINVAL, "service is empty; the default is \"{image}\"");
}

static struct span field_value(struct span piece, const struct service_facts *facts) {
    char key[LABEL_KEY_MAX_BYTES + 1];
    switch (find_field(piece)) {
    case FIELD_IMAGE:
        return facts->image->has_valid_name ? facts->image->basename : span_of("");
    case FIELD_NAMESPACE:
        return span_of(facts->subject->namespace);
    case FIELD_WORKLOAD:
        return facts->subject->identity.workload;
    case FIELD_CONTAINER:
        return span_of(facts->container);
    default:
        snprintf(key, sizeof key, "%.*s", (int)(piece.length - strlen(label_opening) - 1),
                 piece.at + strlen(label_opening));
        return span_of(subject_label(facts->subject, key) ?: "");
    }
}

/* A value that is nothing but an id gives way to the image's name. */
static void append_without_run_ids(struct buffer *out, struct span value, const struct service_facts *facts) {
    char name[SERVICE_MAX_BYTES + 1];
    snprintf(name, sizeof name, "%.*s", SPAN_ARGS(value));
    if (per_run_cut(name, &facts->subject->identity, false))
        value = *name ? span_of(name) : facts->image->basename;
    buffer_append(out, value.at, value.length);
}

bool service_from_template(const char *template, const struct service_facts *facts,
                           char service[static SERVICE_MAX_BYTES + 1], struct span *missing) {
    AUTO(buffer_release) struct buffer text = {0};
    for (struct span piece = next_piece(template); piece.length; piece = next_piece(piece.at + piece.length)) {
        struct span value = *piece.at == '{' ? field_value(piece, facts) : piece;
        *missing = piece;
        if (!value.length)
            return false;
        bool may_name_run =
            *piece.at == '{' && (find_field(piece) == FIELD_WORKLOAD || find_field(piece) == FIELD_LABEL);
        if (may_name_run && !facts->keeps_run_ids)
            append_without_run_ids(&text, value, facts);
        else
            buffer_append(&text, value.at, value.length);
    }
    service_make_valid(span_of(buffer_text(&text)), service);
    return *service;
}

void service_make_valid(struct span text, char service[static SERVICE_MAX_BYTES + 1]) {
    size_t length = 0;
    for (size_t i = 0; i < text.length && length < SERVICE_MAX_BYTES; i++) {
        unsigned char byte = (unsigned char)text.at[i];
        if (isalnum(byte) || (length && strchr("-_.", byte)))
            service[length++] = (char)tolower(byte);
        else if (length && service[length - 1] != '-')
            service[length++] = '-';
    }
    while (length && !isalnum((unsigned char)service[length - 1]))
        length--;
    service[length] = '\0';
}
