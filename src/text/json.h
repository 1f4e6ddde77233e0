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
 * read. The text of a key or a token lasts until the next call. */
#ifndef CT_TEXT_JSON_H
#define CT_TEXT_JSON_H

#include "core/base/units.h"
#include "core/io/stream.h"
#include "text/decimal.h"
#include "text/window.h"

typedef enum ct_json_type {
    CT_JSON_NONE = 0, /* after a fault */
    CT_JSON_OBJECT,   /* only the bracket has been read: go on with ct_json_key() */
    CT_JSON_ARRAY,    /* only the bracket has been read: go on with ct_json_item() */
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
    ct_buffer string;     /* the latest string, if it could not be used in place */
    ct_buffer brackets;   /* for ct_json_copy(): the opening bracket of each open container */
} ct_json;

enum {
    CT_JSON_END = -1
};

/* `max_line` is the most bytes that one string or number may have, and `max_depth` the most
 * brackets that may be open at once. */
void ct_json_open(ct_json *json, ct_source *source, ct_heap *heap, size_t max_line,
                  size_t max_depth);
void ct_json_close(ct_json *json);

/* Describes the fault, as CT_ERR_CORRUPT, CT_ERR_TRUNCATED or its own cause. CT_OK if none. */
ct_status ct_json_status(const ct_json *json, ct_error *error);

/* Records that `heap` is out of memory, as the fault. */
void ct_json_fail_memory(ct_json *json, ct_heap *heap);

/* Steps over white space and returns the next byte without taking it, or CT_JSON_END. */
int ct_json_peek(ct_json *json);

/* Reads a value, or the bracket that opens one, and returns the token's type. */
ct_json_type ct_json_value(ct_json *json, ct_json_token *token);

/* Reads the open object's next key and its colon. If there is none, reads the closing bracket. */
bool ct_json_key(ct_json *json, ct_string *key);

/* Whether the open array has another value. If not, the closing bracket has been read. */
bool ct_json_item(ct_json *json);

/* Reads the rest of the value that `token` began. Unless `out` is NULL, writes all of the value to
 * it as strict JSON with no white space. */
void ct_json_copy(ct_json *json, const ct_json_token *token, ct_writer *out);

/* Like ct_json_copy(), but replaces what `text` holds with the copy, and returns that. */
ct_string ct_json_text(ct_json *json, const ct_json_token *token, ct_buffer *text);

static inline bool ct_json_is_container(const ct_json_token *token)
{
    return token->type == CT_JSON_OBJECT || token->type == CT_JSON_ARRAY;
}

/* Reads the rest of the value that `token` began, and drops it. */
void ct_json_skip(ct_json *json, const ct_json_token *token);

/* Reads the next value, and drops it. */
void ct_json_skip_value(ct_json *json);

/* A token that is no container, as a value that borrows its text. An integer is a CT_U64, or a
 * CT_I64 if negative. One that 64 bits cannot hold stays text, and so does null. */
ct_value ct_json_scalar(const ct_json_token *token);

/* Reads a number, true, false or null from text that is all in view, and returns its end. The
 * token's type is CT_JSON_NONE if it is none of those. */
const char *ct_json_scan_word(const char *at, ct_json_token *token);

/* ---- Scanning eight bytes at a time ---------------------------------------------------------- */

/* These functions treat eight bytes of text as one integer, whose lowest byte is the first. They
 * may read past what they scan, so the text must be followed by padding, as a ct_window's is. */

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

        /* Subtracting sets the top bit of a byte that was less than what is subtracted. XOR with
         * 2 turns the quote (0x22) into 0x20 and keeps control characters below that, so one
         * subtraction finds both. `~word` rules out bytes above 0x7f. */
        uint64_t low = (word ^ CT_EVERY_BYTE(2)) - CT_EVERY_BYTE(' ' + 1);
        uint64_t backslashes = (word ^ CT_EVERY_BYTE('\\')) - CT_EVERY_BYTE(1);
        uint64_t found = (low | backslashes) & ~word & CT_EVERY_BYTE(0x80);
        if (found != 0) {
            return at + ct_first_set_byte(found);
        }
    }
}

/* The number whose eight digits are the bytes of `digits`, each from 0 to 9, first digit lowest.
 *
 * Each step joins neighbours: into four numbers of two digits, then two of four, then one of
 * eight. */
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

/* Reads digits and returns their end. Past 19 of them, the number may have wrapped.
 *
 * XOR with '0' turns each digit into its value. Shifting left by 64 - 8 * count drops the bytes
 * after the digits, and brings in leading zeros. That is done in two shifts, since one of 64 bits
 * is undefined. */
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

/* Reads a string that has no escapes, from its quote on, and returns its end. NULL for any other
 * value. */
static CT_ALWAYS_INLINE const char *ct_json_scan_plain_string(const char *at)
{
    const char *end = *at == '"' ? ct_json_scan_string(at + 1) : at;
    return *end == '"' ? end + 1 : NULL;
}

/* Whether a byte can follow a value. A NUL cannot, since it may hide further digits. */
static CT_ALWAYS_INLINE bool ct_json_ends_value(char c)
{
    return !CT_UNLIKELY(c != ',') || c == '}' || c == ']' || c == ' ' || c == '\n' || c == '\r';
}

/* Reads a whole number of 1 to 19 digits, and returns its end. NULL for any other value. */
static CT_ALWAYS_INLINE const char *ct_json_scan_unsigned(const char *at, uint64_t *number)
{
    const char *end = ct_json_scan_digits(at, number);

    /* With no digits, the subtraction wraps around and so fails the test too. */
    return ct_json_ends_value(*end) && (size_t)(end - at) - 1 < 19 ? end : NULL;
}

/* Reads digits with or without a point, and returns their end. NULL for any other value, or for
 * more digits than a ct_decimal surely holds. */
static CT_ALWAYS_INLINE const char *ct_json_scan_decimal(const char *at, ct_decimal *number)
{
    *number = (ct_decimal){0};
    const char *point = ct_json_scan_digits(at, &number->whole);
    const char *end = point;
    if (*point == '.') {
        end = ct_json_scan_digits(point + 1, &number->fraction);
        if (end - point > CT_DECIMAL_PLACES || end == point + 1) {
            return NULL;
        }
        number->fraction *= ct_ten_to_the((unsigned)(CT_DECIMAL_PLACES + 1 - (end - point)));
    }
    return ct_json_ends_value(*end) && (size_t)(point - at) - 1 < 19 ? end : NULL;
}

#endif
