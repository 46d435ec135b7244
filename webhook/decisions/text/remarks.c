#include "webhook/decisions/text/remarks.h"

#include <stdarg.h>
#include <string.h>

#include "common/utf8.h"

bool remarks_count_if_full(struct remarks *remarks) {
    bool is_full = remarks->count >= REMARKS_MAX;
    remarks->count += is_full;
    return is_full;
}

__attribute__((format(printf, 3, 0))) static void add(struct remarks *remarks, struct remark_source source,
                                                      const char *format, va_list args) {
    if (remarks_count_if_full(remarks))
        return;
    remarks->count++;
    char text[REMARK_MAX_BYTES];
    vsnprintf(text, sizeof text, format, args);
    size_t length = strlen(text);
    utf8_mend(text, length);
    for (unsigned char *at = (unsigned char *)text; *at; at++) {
        if (at[0] == 0xc2 && at[1] < 0xa0) /* the controls U+0080 to U+009F */
            at[0] = at[1] = ' ';
        else if (*at < ' ' || *at == 0x7f)
            *at = ' ';
    }
    if (buffer_reserve(&remarks->text, length + 1 + sizeof source)) {
        buffer_append(&remarks->text, text, length + 1);
        buffer_append(&remarks->text, &source, sizeof source);
    }
}

void remarks_add(struct remarks *remarks, const char *format, ...) {
    va_list args;
    va_start(args, format);
    add(remarks, (struct remark_source){0}, format, args);
    va_end(args);
}

void remarks_add_at(struct remarks *remarks, struct remark_source source, const char *format, ...) {
    va_list args;
    va_start(args, format);
    add(remarks, source, format, args);
    va_end(args);
}

struct remark_source remark_source(const char *sentence) {
    struct remark_source source;
    memcpy(&source, sentence + strlen(sentence) + 1, sizeof source);
    return source;
}

const char *remarks_next(const struct remarks *remarks, const char *previous) {
    size_t offset =
        previous ? (size_t)(previous - remarks->text.data) + strlen(previous) + 1 + sizeof(struct remark_source) : 0;
    return offset < remarks->text.length ? remarks->text.data + offset : NULL;
}

void remarks_write_items(struct json_writer *json, const struct remarks *remarks) {
    for (const char *text = NULL; (text = remarks_next(remarks, text));)
        json_write_text(json, NULL, text);
}

void remarks_release(struct remarks *remarks) {
    buffer_release(&remarks->text);
    remarks->count = 0;
}

void remarks_add_all(struct remarks *remarks, const struct remarks *more) {
    for (const char *text = NULL; (text = remarks_next(more, text));)
        remarks_add_at(remarks, remark_source(text), "%s", text);
    remarks->count += more->count > REMARKS_MAX ? more->count - REMARKS_MAX : 0;
}
