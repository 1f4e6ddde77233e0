/* A pull tokenizer for JSON as tools really write it. Beyond the standard it accepts a comma before
 * a closing bracket, any bytes in a string, and NaN and Infinity.
 *
 *     if (ct_json_value(json, &token) == CT_JSON_OBJECT) {
 *         while (ct_json_key(json, &key)) {
 *             ct_json_skip_value(json);
 *         }
 *     }
 *
 * A fault sticks and ends every loop, so a reader looks at `fault` once, before it trusts what it
 * read. Keys and tokens last until the next call. The usual cases are inline. */
#ifndef CT_TEXT_JSON_H
#define CT_TEXT_JSON_H

#include "core/io/writer.h"
#include "text/decimal.h"
#include "text/window.h"

typedef enum ct_json_type {
    CT_JSON_NONE = 0, /* after a fault */
    CT_JSON_OBJECT,   /* only the bracket has been read: go on with ct_json_key() */
    CT_JSON_ARRAY,    /* likewise, with ct_json_item() */
    CT_JSON_STRING,
    CT_JSON_UNSIGNED, /* digits alone, that fit 64 bits */
    CT_JSON_NUMBER,   /* any other number */
    CT_JSON_TRUE,
    CT_JSON_FALSE,
    CT_JSON_NULL
} ct_json_type;

typedef struct ct_json_token {
    ct_json_type type;
    ct_string text;  /* a string's bytes, or else as written; CT_WINDOW_PADDING more may be read */
    uint64_t number; /* for CT_JSON_UNSIGNED */
} ct_json_token;

typedef enum ct_json_fault {
    CT_JSON_VALID = 0,
    CT_JSON_DAMAGED,
    CT_JSON_CUT,
    CT_JSON_FAILED /* reading, memory or a limit: the cause is in `window.error` */
} ct_json_fault;

typedef struct ct_json {
    ct_window window;
    ct_json_fault fault;
    bool is_opening; /* nothing has come since a bracket, so no comma is due */
    size_t depth;
    size_t max_depth;
    uint64_t line;
    uint64_t line_offset; /* where that line starts */
    uint64_t extra_commas;
    uint64_t odd_escapes; /* backslashes that began no escape */
    ct_buffer string;     /* one that could not be used in place */
    ct_buffer open;       /* for ct_json_copy(): whether each container is an object */
} ct_json;

enum {
    CT_JSON_END = -1
};

void ct_json_open(ct_json *json, ct_source *source, ct_heap *heap, size_t max_line,
                  size_t max_depth);
void ct_json_close(ct_json *json);

/* Describes the fault, as CT_ERR_CORRUPT, CT_ERR_TRUNCATED or its own cause. CT_OK if none. */
ct_status ct_json_status(const ct_json *json, ct_error *error);

/* Makes the heap's refusal the fault. */
void ct_json_fail_memory(ct_json *json, ct_heap *heap);

/* Steps over white space and returns the next byte without taking it, or CT_JSON_END. */
int ct_json_peek(ct_json *json);

/* Whether the open array has another value. If not, its bracket has been read. */
bool ct_json_item(ct_json *json);

/* Reads the rest of the value that `token` began. Unless `out` is NULL, writes all of the value to
 * it as strict JSON with no white space. */
void ct_json_copy(ct_json *json, const ct_json_token *token, ct_writer *out);

static inline void ct_json_skip(ct_json *json, const ct_json_token *token)
{
    if (token->type == CT_JSON_OBJECT || token->type == CT_JSON_ARRAY) {
        ct_json_copy(json, token, NULL);
    }
}

/* Reads the next value, and drops it. */
void ct_json_skip_value(ct_json *json);

/* A token that is no container, as a value that borrows its text. An integer is a CT_U64, or a
 * CT_I64 if negative. One that 64 bits cannot hold stays text, and so does null. */
ct_value ct_json_scalar(const ct_json_token *token);

/* Reads a number, true, false or null from text that is all in view, and returns its end. The
 * token's type is CT_JSON_NONE if it is none of those. */
const char *ct_json_scan_word(const char *at, ct_json_token *token);

/* The slow halves of the two functions below. */
bool ct_json_any_key(ct_json *json, ct_string *key);
ct_json_type ct_json_any_value(ct_json *json, ct_json_token *token);

/* ---- The usual cases, eight bytes at a time -------------------------------------------------- */

#define CT_EVERY_BYTE(value) (UINT64_C(0x0101010101010101) * (value))

/* The position of the lowest byte that is not 0, in a word that is not 0. */
static CT_ALWAYS_INLINE size_t ct_first_set_byte(uint64_t word)
{
#if defined(__GNUC__)
    return (size_t)__builtin_ctzll(word) / 8;
#else
    size_t position = 0;
    for (; (word & 0xff) == 0; word >>= 8) {
        position++;
    }
    return position;
#endif
}

/* Finds the next quote, backslash or control character. */
static CT_ALWAYS_INLINE const char *ct_json_scan_string(const char *at)
{
    for (;; at += 8) {
        uint64_t word = ct_get_u64((const uint8_t *)at);
        /* Flipping bit 1 puts the quote just above the control characters, and keeps those. */
        uint64_t low = (word ^ CT_EVERY_BYTE(2)) - CT_EVERY_BYTE(' ' + 1);
        uint64_t backslashes = (word ^ CT_EVERY_BYTE('\\')) - CT_EVERY_BYTE(1);
        uint64_t found = (low | backslashes) & ~word & CT_EVERY_BYTE(0x80);
        if (found != 0) {
            return at + ct_first_set_byte(found);
        }
    }
}

/* The number whose eight digits are the bytes of `digits`, each from 0 to 9, first digit lowest. */
static CT_ALWAYS_INLINE uint64_t ct_join_digits(uint64_t digits)
{
    digits = (digits * (1 + (10 << 8)) >> 8) & 0x00ff00ff00ff00ff;
    digits = (digits * (1 + (100 << 16)) >> 16) & 0x0000ffff0000ffff;
    return digits * (1 + (UINT64_C(10000) << 32)) >> 32;
}

/* Sets the top bit of each byte that is above 9. Only the lowest such mark is exact. */
static CT_ALWAYS_INLINE uint64_t ct_mark_non_digits(uint64_t digits)
{
    return ((digits + CT_EVERY_BYTE(0x80 - 10)) | digits) & CT_EVERY_BYTE(0x80);
}

/* Reads digits and returns their end. Past 19 of them, the number may have wrapped. */
static CT_ALWAYS_INLINE const char *ct_json_scan_digits(const char *at, uint64_t *number)
{
    static const uint32_t powers[] = {1, 10, 100, 1000, 10000, 100000, 1000000, 10000000};
    uint64_t digits = ct_get_u64((const uint8_t *)at) ^ CT_EVERY_BYTE('0');
    uint64_t others = ct_mark_non_digits(digits);
    if (others != 0) { /* most numbers are short */
        size_t count = ct_first_set_byte(others);
        *number = ct_join_digits(digits << (56 - 8 * count) << 8);
        return at + count;
    }
    for (*number = 0; others == 0; others = ct_mark_non_digits(digits)) {
        *number = *number * 100000000 + ct_join_digits(digits);
        at += 8;
        digits = ct_get_u64((const uint8_t *)at) ^ CT_EVERY_BYTE('0');
    }
    size_t count = ct_first_set_byte(others);
    *number = *number * powers[count] + ct_join_digits(digits << (56 - 8 * count) << 8);
    return at + count;
}

/* Reads the open object's next key and its colon. If there is none, reads its bracket. */
static CT_ALWAYS_INLINE bool ct_json_key(ct_json *json, ct_string *key)
{
    const char *at = json->window.next;
    if (CT_UNLIKELY(json->fault != CT_JSON_VALID)) {
        return false;
    }
    if (at[0] == '}') {
        json->window.next = at + 1;
        json->is_opening = false;
        json->depth--;
        return false;
    }
    bool has_comma = at[0] == ',';
    at += has_comma;
    if (at[0] == '"' && has_comma != json->is_opening) {
        const char *end = ct_json_scan_string(at + 1);
        if (end[0] == '"' && end[1] == ':') {
            *key = (ct_string){at + 1, (size_t)(end - at - 1)};
            json->window.next = end + 2;
            json->is_opening = false;
            return true;
        }
    }
    return ct_json_any_key(json, key);
}

/* Reads a string without escapes or a whole number of an object, and returns its end. NULL for any
 * other value. */
static CT_ALWAYS_INLINE const char *ct_json_scan_plain(const char *at, ct_json_token *token)
{
    if (at[0] == '"') {
        const char *end = ct_json_scan_string(at + 1);
        *token = (ct_json_token){CT_JSON_STRING, {at + 1, (size_t)(end - at - 1)}, 0};
        return end[0] == '"' ? end + 1 : NULL;
    }
    uint64_t number = 0;
    const char *end = ct_json_scan_digits(at, &number);
    *token = (ct_json_token){CT_JSON_UNSIGNED, {at, (size_t)(end - at)}, number};
    return (end[0] == ',' || end[0] == '}') && end > at && end - at <= 19 ? end : NULL;
}

/* Reads a value, or the bracket that opens one. */
static CT_ALWAYS_INLINE ct_json_type ct_json_value(ct_json *json, ct_json_token *token)
{
    const char *at = json->window.next;
    if (at[0] != '{') {
        const char *end = ct_json_scan_plain(at, token);
        if (end) {
            json->window.next = end;
            return token->type;
        }
    } else if (json->depth < json->max_depth) {
        *token = (ct_json_token){CT_JSON_OBJECT, {at, 1}, 0};
        json->window.next = at + 1;
        json->is_opening = true;
        json->depth++;
        return CT_JSON_OBJECT;
    }
    return ct_json_any_value(json, token);
}

#endif
