/* A pull tokenizer for JSON: the caller asks for the next value, key or item of an array. The text
 * comes through a ct_window, so a file of any size needs only as much memory as its longest string.
 * Nothing here recurses, and `depth` merely counts the open brackets.
 *
 * Most strings have no escapes and lie wholly in the window, and their tokens point into it. Any
 * other string is copied to `json->string`. The first fault sticks, and makes all later calls fail.
 *
 * A *window* (text/window.h) is the stretch of the input that is in memory. NULs follow its end,
 * so the code may look a few bytes ahead without a check. A *member* is an item of an array, or a
 * key and its value in an object. */
#include "text/json.h"

#include "core/base/error.h"
#include "core/base/utf8.h"
#include "core/base/value.h"
#include "text/escape.h"
#include "text/slices.h"

#include <inttypes.h>

enum {
    UNICODE_ESCAPE_SIZE = 6,
    HIGH_SURROGATES = 0xd800,
    LOW_SURROGATES = 0xdc00
};

#define NOT_AN_ESCAPE UINT32_MAX

void ct_json_open(ct_json *json, ct_source *source, ct_heap *heap, size_t max_line,
                  size_t max_depth)
{
    *json =
        (ct_json){.max_depth = max_depth, .line = 1, .string.heap = heap, .brackets.heap = heap};
    ct_window_open(&json->window, source, heap, max_line);
}

void ct_json_close(ct_json *json)
{
    ct_window_close(&json->window);
    ct_buffer_free(&json->string);
    ct_buffer_free(&json->brackets);
}

ct_status ct_json_status(const ct_json *json, ct_error *error)
{
    uint64_t offset = ct_window_offset(&json->window);
    if (json->window.error.status != CT_OK) {
        return ct_fail_like(error, &json->window.error);
    }
    if (json->fault == CT_JSON_CUT) {
        return ct_fail(error, CT_ERR_TRUNCATED, offset, "the JSON is cut short at line %" PRIu64,
                       json->line);
    }
    if (json->fault == CT_JSON_DAMAGED) {
        return ct_fail(error, CT_ERR_CORRUPT, offset,
                       "the JSON is damaged at line %" PRIu64 ", column %" PRIu64, json->line,
                       offset - json->line_offset + 1);
    }
    return CT_OK;
}

/* Keeps the first fault, and returns false. */
static bool set_fault(ct_json *json, ct_json_fault fault)
{
    if (json->window.error.status != CT_OK) {
        json->fault = CT_JSON_FAILED;
    } else if (json->fault == CT_JSON_VALID) {
        json->fault = fault;
    }
    return false;
}

/* For a byte that does not belong where it stands. */
static bool refuse(ct_json *json, int byte)
{
    return set_fault(json, byte == CT_JSON_END ? CT_JSON_CUT : CT_JSON_DAMAGED);
}

void ct_json_fail_memory(ct_json *json, ct_heap *heap)
{
    if (json->window.error.status == CT_OK) {
        ct_heap_fail(heap, &json->window.error);
    }
    json->fault = CT_JSON_FAILED;
}

static int skip_white_space(ct_json *json)
{
    ct_window *window = &json->window;
    for (; ct_window_has(window, 1); window->next++) {
        char next = *window->next;
        if (next == '\n') {
            json->line++;
            json->line_offset = ct_window_offset(window) + 1;
        } else if (next != ' ' && next != '\t' && next != '\r') {
            return (unsigned char)next;
        }
    }
    return CT_JSON_END;
}

int ct_json_peek(ct_json *json)
{
    json->window.next += *json->window.next == ' '; /* one space is the usual white space */
    int next = (unsigned char)*json->window.next;
    return next > ' ' ? next : skip_white_space(json);
}

/* ---- Strings --------------------------------------------------------------------------------- */

/* Appends to `json->string`, and keeps padding after it. */
static bool keep(ct_json *json, const void *bytes, size_t size)
{
    ct_window *window = &json->window;
    if (size > window->limit - json->string.size) {
        ct_window_fail_limit(window, ct_window_offset(window));
        return set_fault(json, CT_JSON_FAILED);
    }
    if (!ct_buffer_reserve(&json->string, ct_size_add(size, CT_WINDOW_PADDING))) {
        ct_json_fail_memory(json, json->string.heap);
        return false;
    }
    uint8_t *end = ct_put_bytes(json->string.data + json->string.size, bytes, size);
    memset(end, 0, CT_WINDOW_PADDING);
    json->string.size += size;
    return true;
}

/* The code that "\uXXXX" spells. The window's padding ends a short one. */
static uint32_t code_of_escape(const char *at)
{
    if (at[0] != '\\' || at[1] != 'u') {
        return NOT_AN_ESCAPE;
    }
    uint32_t code = 0;
    for (size_t i = 2; i < UNICODE_ESCAPE_SIZE; i++) {
        int lower = at[i] | ' ';
        if (!ct_is_digit(at[i]) && (lower < 'a' || lower > 'f')) {
            return NOT_AN_ESCAPE;
        }
        code = code << 4 | (uint32_t)(ct_is_digit(at[i]) ? at[i] - '0' : lower - 'a' + 10);
    }
    return code;
}

/* A backslash that starts no escape is kept: some writers never escape one. */
static bool read_escape(ct_json *json)
{
    static const char letters[] = "\"\\/bfnrt";
    static const char meanings[] = "\"\\/\b\f\n\r\t";
    ct_window *window = &json->window;
    (void)ct_window_has(window, 2 * UNICODE_ESCAPE_SIZE);
    const char *letter = memchr(letters, window->next[1], sizeof letters - 1);
    if (letter) {
        window->next += 2;
        return keep(json, &meanings[letter - letters], 1);
    }
    uint32_t code = code_of_escape(window->next);
    if (code == NOT_AN_ESCAPE) {
        json->odd_escapes++;
        return keep(json, window->next++, 1);
    }
    window->next += UNICODE_ESCAPE_SIZE;
    uint32_t low = code_of_escape(window->next);

    /* A high and a low surrogate, each with ten bits of its own, together spell one character. */
    if (code >> 10 == HIGH_SURROGATES >> 10 && low >> 10 == LOW_SURROGATES >> 10) {
        code = 0x10000 + ((code - HIGH_SURROGATES) << 10 | (low - LOW_SURROGATES));
        window->next += UNICODE_ESCAPE_SIZE;
    }
    uint8_t spelled[4];
    return keep(json, spelled, ct_spell_utf8(code, spelled));
}

/* Copies the string whose quote is next, with its escapes replaced. */
static bool copy_string(ct_json *json, ct_string *text)
{
    ct_window *window = &json->window;
    json->string.size = 0;
    window->next++;
    while (json->fault == CT_JSON_VALID) {
        const char *run = window->next;
        window->next = ct_json_scan_string(run);
        if (!keep(json, run, (size_t)(window->next - run))) {
            return false;
        }
        if (!ct_window_has(window, 1)) {
            return set_fault(json, CT_JSON_CUT);
        }
        if (*window->next == '"') {
            window->next++;
            *text = ct_text_in(&json->string);
            return true;
        }
        if (*window->next == '\\') {
            read_escape(json);
        } else {
            json->line += *window->next == '\n';
            keep(json, window->next++, 1);
        }
    }
    return false;
}

/* Reads the string whose quote is next. A key stays in place only if its colon follows at once,
 * since the search for a later colon might move the window. */
static CT_ALWAYS_INLINE bool read_string(ct_json *json, ct_string *text, bool is_key)
{
    const char *quote = json->window.next;
    const char *end = ct_json_scan_plain_string(quote);
    if (!end || (is_key && *end != ':')) {
        return copy_string(json, text);
    }
    *text = (ct_string){quote + 1, (size_t)(end - quote - 2)};
    json->window.next = end;
    return true;
}

/* ---- Numbers and words ----------------------------------------------------------------------- */

/* A word is any value without quotes or brackets: a number, true, false or null. */
static bool is_in_word(char c)
{
    return ct_is_digit(c) || ((c | ' ') >= 'a' && (c | ' ') <= 'z') || c == '.' || c == '-' ||
           c == '+';
}

static bool has_only_digits(ct_string text)
{
    uint64_t wrapped = 0;
    return ct_json_scan_digits(text.data, &wrapped) == text.data + text.size;
}

static ct_json_type type_of_word(ct_string word, uint64_t *number)
{
    static const char *const literals[] = {"true", "false", "null"};
    if (ct_parse_u64(word, number)) {
        return CT_JSON_UNSIGNED;
    }
    *number = 0;
    if (ct_is_number(word)) {
        return CT_JSON_NUMBER;
    }
    for (size_t i = 0; i < CT_COUNT_OF(literals); i++) {
        if (ct_string_is(word, literals[i])) {
            return (ct_json_type)(CT_JSON_TRUE + i);
        }
    }
    double non_finite = 0;
    return ct_parse_double(word, &non_finite) ? CT_JSON_NUMBER : CT_JSON_NONE;
}

/* The usual numbers, which need no second look. Returns the end, or NULL for any other word. */
static CT_ALWAYS_INLINE const char *scan_plain_number(const char *at, ct_json_token *token)
{
    ct_decimal unused;
    const char *end = ct_json_scan_unsigned(at, &token->number);
    token->type = end ? CT_JSON_UNSIGNED : CT_JSON_NUMBER;
    end = end ? end : ct_json_scan_decimal(at, &unused);
    token->text = (ct_string){at, end ? (size_t)(end - at) : 0};
    return end;
}

const char *ct_json_scan_word(const char *at, ct_json_token *token)
{
    if (!scan_plain_number(at, token)) {
        while (is_in_word(at[token->text.size])) {
            token->text.size++;
        }
        token->type = type_of_word(token->text, &token->number);
    }
    return at + token->text.size;
}

static void read_word(ct_json *json, ct_json_token *token)
{
    ct_window *window = &json->window;
    if (scan_plain_number(window->next, token)) {
        window->next += token->text.size;
        return;
    }
    token->type = CT_JSON_NONE;
    size_t size = 0;
    while (ct_window_has(window, size + 1) && is_in_word(window->next[size])) {
        size++;
    }

    /* The input ends in this word with a bracket still open, so the word may have lost its end. */
    if (size == ct_window_left(window) && json->depth > 0) {
        window->next += size;
        set_fault(json, CT_JSON_CUT);
        return;
    }
    ct_json_scan_word(window->next, token);
    if (token->type == CT_JSON_NONE) {
        set_fault(json, CT_JSON_DAMAGED);
    } else {
        window->next += size;
    }
}

ct_value ct_json_scalar(const ct_json_token *token)
{
    ct_string text = token->text;
    if (token->type == CT_JSON_UNSIGNED) {
        return ct_u64_value(token->number);
    }
    if (token->type == CT_JSON_TRUE || token->type == CT_JSON_FALSE) {
        return ct_bool_value(token->type == CT_JSON_TRUE);
    }
    if (token->type != CT_JSON_NUMBER || has_only_digits(text)) {
        return ct_string_value(text);
    }
    if (text.data[0] == '-' && has_only_digits(ct_after(text, 1))) {
        ct_decimal exact;
        bool fits = ct_parse_decimal(text, &exact) && exact.whole <= (uint64_t)INT64_MAX + 1;
        return fits ? ct_i64_value((int64_t)(0 - exact.whole)) : ct_string_value(text);
    }
    double number = 0;
    ct_parse_double(text, &number);
    return ct_double_value(number);
}

/* ---- Structure ------------------------------------------------------------------------------- */

static void read_bracket(ct_json *json, ct_json_token *token)
{
    ct_window *window = &json->window;
    if (json->depth >= json->max_depth) {
        ct_fail(&window->error, CT_ERR_LIMIT, ct_window_offset(window),
                "the JSON at line %" PRIu64 " nests deeper than the limit of %zu (max_nesting)",
                json->line, json->max_depth);
        set_fault(json, CT_JSON_FAILED);
        return;
    }
    token->type = *window->next == '{' ? CT_JSON_OBJECT : CT_JSON_ARRAY;
    token->text = (ct_string){window->next++, 1};
    json->is_opening = true;
    json->depth++;
}

ct_json_type ct_json_value(ct_json *json, ct_json_token *token)
{
    *token = (ct_json_token){.text = {"", 0}};
    if (json->fault != CT_JSON_VALID) {
        return CT_JSON_NONE;
    }
    int next = ct_json_peek(json);
    if (next == CT_JSON_END) {
        set_fault(json, CT_JSON_CUT);
    } else if (next == '{' || next == '[') {
        read_bracket(json, token);
    } else if (next != '"') {
        read_word(json, token);
    } else if (read_string(json, &token->text, false)) {
        token->type = CT_JSON_STRING;
    }
    return token->type;
}

/* Steps over the comma to the open container's next member, or else over its `bracket`. */
static CT_ALWAYS_INLINE bool find_member(ct_json *json, int bracket)
{
    if (json->fault != CT_JSON_VALID) {
        return false;
    }
    int next = ct_json_peek(json);
    if (!json->is_opening && next != bracket) {
        if (next != ',') {
            return refuse(json, next);
        }
        json->window.next++;
        next = ct_json_peek(json);
        json->extra_commas += next == bracket;
    }
    json->is_opening = false;
    if (next == bracket) {
        json->window.next++;
        json->depth--;
        return false;
    }
    return next != CT_JSON_END || refuse(json, next);
}

bool ct_json_item(ct_json *json)
{
    return find_member(json, ']');
}

bool ct_json_key(ct_json *json, ct_string *key)
{
    if (!find_member(json, '}')) {
        return false;
    }
    if (*json->window.next != '"') {
        return set_fault(json, CT_JSON_DAMAGED);
    }
    if (!read_string(json, key, true)) {
        return false;
    }
    int next = ct_json_peek(json);
    if (next != ':') {
        return refuse(json, next);
    }
    json->window.next++;
    return true;
}

/* ---- Whole values ---------------------------------------------------------------------------- */

/* Writes a token to `out`, unless that is NULL. If the token opens a container, its bracket is
 * pushed on `json->brackets`. */
static void copy_token(ct_json *json, const ct_json_token *token, ct_writer *out)
{
    char bracket = token->type == CT_JSON_OBJECT ? '{' : '[';
    if (ct_json_is_container(token) && !ct_buffer_append(&json->brackets, &bracket, 1)) {
        ct_json_fail_memory(json, json->brackets.heap);
    }
    if (!out) {
        return;
    }
    /* Brackets, null and integers past 64 bits are text to ct_json_scalar(), but get no quotes. */
    ct_value value = ct_json_scalar(token);
    if (token->type == CT_JSON_STRING || value.type != CT_STRING) {
        ct_write_json_value(out, &value);
    } else {
        ct_write(out, token->text.data, token->text.size);
    }
}

/* Steps to the innermost container's next value and returns true, or steps out of the container. */
static bool copy_separator(ct_json *json, ct_writer *out)
{
    bool is_object = json->brackets.data[json->brackets.size - 1] == '{';
    bool is_first = json->is_opening;
    ct_string key = {0};
    bool has_member = is_object ? ct_json_key(json, &key) : ct_json_item(json);
    json->brackets.size -= !has_member;
    if (out && !has_member) {
        ct_write_char(out, is_object ? '}' : ']');
    } else if (out) {
        ct_write_text(out, is_first ? "" : ",");
        if (is_object) {
            ct_write_json_string(out, key);
            ct_write_char(out, ':');
        }
    }
    return has_member;
}

void ct_json_copy(ct_json *json, const ct_json_token *token, ct_writer *out)
{
    json->brackets.size = 0;
    copy_token(json, token, out);
    while (json->brackets.size > 0 && json->fault == CT_JSON_VALID) {
        if (copy_separator(json, out)) {
            ct_json_token member;
            ct_json_value(json, &member);
            copy_token(json, &member, out);
        }
    }
}

ct_string ct_json_text(ct_json *json, const ct_json_token *token, ct_buffer *text)
{
    ct_buffer_sink sink = ct_sink_to_buffer(text);
    ct_writer writer;
    text->size = 0;
    ct_writer_open(&writer, &sink.sink, text->heap);
    ct_json_copy(json, token, &writer);
    if (ct_writer_close(&writer, NULL) != CT_OK) {
        ct_json_fail_memory(json, text->heap);
    }
    return ct_text_in(text);
}

void ct_json_skip(ct_json *json, const ct_json_token *token)
{
    ct_json_copy(json, token, NULL);
}

void ct_json_skip_value(ct_json *json)
{
    ct_json_token token;
    ct_json_value(json, &token);
    ct_json_skip(json, &token);
}
