#include "sidecar/source_maps/tokens.h"

#include <string.h>

#include "sidecar/source_maps/script_text.h"

static inline int take(struct tokens *tokens) {
    int byte = stream_next(&tokens->stream);
    tokens->offset += byte == STREAM_END ? 0 : utf16_units(byte);
    return byte;
}

static inline bool take_if(struct tokens *tokens, int wanted) {
    return stream_peek(&tokens->stream) == wanted && take(tokens) != STREAM_END;
}

static void pass_line(struct tokens *tokens) {
    for (int byte = 0; byte != '\n' && byte != STREAM_END;)
        byte = take(tokens);
}

static void pass_block_comment(struct tokens *tokens) {
    for (int byte = 0; byte != STREAM_END && !(byte == '*' && take_if(tokens, '/'));)
        byte = take(tokens);
}

void tokens_open(struct tokens *tokens, struct extent script, struct effort *effort) {
    *tokens = (struct tokens){.expects_value = true};
    stream_open(&tokens->stream, script, 0, effort);
    if (take_if(tokens, 0xef) && take_if(tokens, 0xbb) && take_if(tokens, 0xbf))
        tokens->offset = 0;
    if (take_if(tokens, '#'))
        pass_line(tokens);
}

/* A string or a regular expression. Neither outlasts its line, which limits what a wrong guess at a slash can cost. */
static void pass_quoted(struct tokens *tokens, int quote) {
    bool is_in_set = false;
    for (int byte; (byte = take(tokens)) != quote || is_in_set;) {
        if (byte == STREAM_END || byte == '\n')
            return;
        if (byte == '\\' && take(tokens) == '\r')
            take_if(tokens, '\n');
        is_in_set = quote == '/' && byte != ']' && (is_in_set || byte == '[');
    }
}

/* Up to its end, or to the code in its next ${ }. */
static int pass_template(struct tokens *tokens) {
    for (int byte; (byte = take(tokens)) != '`';) {
        if (byte == STREAM_END || tokens->templates == TOKEN_MAX_TEMPLATES) {
            tokens->is_astray = true;
            return TOKEN_END;
        }
        if (byte == '\\')
            take(tokens);
        if (byte == '$' && take_if(tokens, '{')) {
            tokens->braces[tokens->templates++] = 0;
            return ',';
        }
    }
    return TOKEN_LITERAL;
}

static void read_word(struct tokens *tokens, int first, struct token *out) {
    size_t length = 0;
    out->word[length++] = (char)first;
    while (is_in_identifier(stream_peek(&tokens->stream))) {
        int byte = take(tokens);
        if (length < TOKEN_MAX_WORD_BYTES)
            out->word[length++] = (char)byte;
    }
    out->word[length] = '\0';
}

static bool is_before_value(const char *word) {
    static const char *const KEYWORDS[] = {"return", "typeof", "case",  "in",    "of",   "void",
                                           "else",   "do",     "yield", "await", "throw"};
    for (size_t i = 0; i < COUNT_OF(KEYWORDS); i++)
        if (word[0] == KEYWORDS[i][0] && strcmp(word, KEYWORDS[i]) == 0)
            return true;
    return false;
}

static int read_brace(struct tokens *tokens, int brace) {
    if (!tokens->templates)
        return brace;
    unsigned *open = &tokens->braces[tokens->templates - 1];
    if (brace == '}' && !*open) {
        tokens->templates--;
        return pass_template(tokens);
    }
    *open = brace == '{' ? *open + 1 : *open - 1;
    return brace;
}

/* The first byte of the next token. */
static int pass_blanks(struct tokens *tokens, struct token *out) {
    for (;;) {
        out->offset = tokens->offset;
        int byte = take(tokens);
        if (byte == '/' && take_if(tokens, '/'))
            pass_line(tokens);
        else if (byte == '/' && take_if(tokens, '*'))
            pass_block_comment(tokens);
        else if (byte == STREAM_END || byte > ' ')
            return byte;
    }
}

void tokens_next(struct tokens *tokens, struct token *out) {
    int byte = out->kind = pass_blanks(tokens, out);
    bool is_step = (byte == '+' || byte == '-') && take_if(tokens, byte); /* i++ / 2 */
    out->word[0] = '\0';
    if (byte == STREAM_END) {
        tokens->is_astray |= tokens->templates > 0;
    } else if (is_in_identifier(byte) || byte == '#') {
        read_word(tokens, byte, out);
        out->kind = TOKEN_WORD;
    } else if (byte == '"' || byte == '\'' || (byte == '/' && tokens->expects_value)) {
        pass_quoted(tokens, byte);
        out->kind = TOKEN_LITERAL;
    } else if (byte == '`') {
        out->kind = pass_template(tokens);
    } else if (byte == '{' || byte == '}') {
        out->kind = read_brace(tokens, byte);
    }
    bool ends_value = out->kind == TOKEN_LITERAL || out->kind == ')' || out->kind == ']' || is_step;
    tokens->expects_value = out->kind == TOKEN_WORD ? !tokens->is_after_dot && is_before_value(out->word) : !ends_value;
    tokens->is_after_dot = out->kind == '.';
}
