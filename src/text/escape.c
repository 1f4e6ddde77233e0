/* Writing a user's text into JSON, XML, CSV or a terminal. A name in a trace may hold any bytes,
 * and must never end a string, start a tag or a formula, or send the terminal a command.
 *
 * All outputs share one loop, write_escaped(), which copies runs of harmless ASCII and passes
 * every other character to a function that spells it for that output. JSON strings are written
 * millions of times, so they first try a faster path, which checks eight bytes at once while it
 * copies them. */
#include "text/escape.h"

#include "core/base/utf8.h"
#include "text/number.h"
#include "text/slices.h"

#include <math.h>

/* Printable ASCII that needs no care in any of our outputs. */
static bool is_plain(char c)
{
    return c >= ' ' && c <= '~' && c != '"' && c != '\\' && c != '\'' && c != '&' && c != '<' &&
           c != '>';
}

/* Takes one character that is not plain off the text, and writes it. */
typedef void speller(ct_writer *writer, ct_string *text);

static void write_escaped(ct_writer *writer, ct_string text, speller *spell)
{
    while (text.size > 0) {
        size_t run = 0;
        while (run < text.size && is_plain(text.data[run])) {
            run++;
        }
        ct_write(writer, text.data, run);
        text = ct_after(text, run);
        if (text.size > 0) {
            spell(writer, &text);
        }
    }
}

/* "Shown" is the spelling for a terminal, in which control characters and bytes that are not UTF-8
 * become escapes. */
static void spell_shown(ct_writer *writer, ct_string *text)
{
    char shown[CT_SHOWN_CHARACTER_MAX];
    size_t size = ct_show_character(text, shown);
    ct_write(writer, shown, size);
}

static void spell_quoted(ct_writer *writer, ct_string *text)
{
    if (text->data[0] == '"' || text->data[0] == '\\') {
        ct_write_char(writer, '\\');
    }
    spell_shown(writer, text);
}

static void spell_json(ct_writer *writer, ct_string *text)
{
    ct_string rest = *text;
    int32_t code = ct_utf8_next(&rest);
    if (code < ' ' || code == 0x7f) { /* CT_NOT_UTF8 is negative */
        ct_write_format(writer, "\\u%04x", code == CT_NOT_UTF8 ? 0xfffdU : (unsigned)code);
        *text = rest;
    } else {
        spell_quoted(writer, text); /* it writes only \", \\ and \uXXXX for these, as JSON does */
    }
}

static void spell_xml(ct_writer *writer, ct_string *text)
{
    ct_string rest = *text;
    int32_t code = ct_utf8_next(&rest);
    if (code == '"' || code == '\'' || code == '&' || code == '<' || code == '>') {
        ct_write_format(writer, "&#%d;", (int)code);
        *text = rest;
    } else if (code == 0xfffe || code == 0xffff) { /* XML forbids these, even as entities */
        ct_write_format(writer, "\\u%04x", (unsigned)code);
        *text = rest;
    } else {
        spell_shown(writer, text);
    }
}

static void spell_csv(ct_writer *writer, ct_string *text)
{
    if (text->data[0] == '"') {
        ct_write_char(writer, '"');
    }
    spell_shown(writer, text);
}

static void spell_raw_csv(ct_writer *writer, ct_string *text)
{
    ct_write_repeated(writer, text->data[0], text->data[0] == '"' ? 2 : 1);
    *text = ct_after(*text, 1);
}

static void spell_json_in_csv(ct_writer *writer, ct_string *text)
{
    bool is_quote = text->data[0] == '"';
    spell_json(writer, text);
    ct_write_text(writer, is_quote ? "\"" : "");
}

static void write_in_quotes(ct_writer *writer, ct_string text, speller *spell)
{
    ct_write_char(writer, '"');
    write_escaped(writer, text, spell);
    ct_write_char(writer, '"');
}

void ct_write_shown(ct_writer *writer, ct_string text)
{
    write_escaped(writer, text, spell_shown);
}

/* Tests eight bytes at once, and gives 0 only if all are printable ASCII that JSON takes as it is.
 * Each term sets the top bit of a byte of one kind: one above 0x7f, 0x7f itself, one below a
 * space, a quote, or a backslash. A carry or a borrow may also set the bit of a higher byte, which
 * does no harm. */
static uint64_t json_specials(uint64_t word)
{
    const uint64_t ones = UINT64_C(0x0101010101010101);
    uint64_t outside = word | (word + ones) | (word - ones * ' ');
    return (outside | ((word ^ ones * '"') - ones) | ((word ^ ones * '\\') - ones)) & ones << 7;
}

/* Copies the text, and returns whether it needs no escapes in JSON. It goes eight or four bytes at
 * a time, and the last step may overlap the one before. A text of under four bytes is padded with
 * spaces for the test. */
static CT_ALWAYS_INLINE bool copy_for_json(uint8_t *to, ct_string text)
{
    const uint8_t *from = (const uint8_t *)text.data;
    size_t size = text.size;
    uint64_t specials = 0;
    if (size >= 8) {
        for (size_t at = 0; at < size - 8; at += 8) {
            specials |= json_specials(ct_get_u64(from + at));
            memcpy(to + at, from + at, 8);
        }
        memcpy(to + size - 8, from + size - 8, 8);
        return (specials | json_specials(ct_get_u64(from + size - 8))) == 0;
    }
    if (size >= 4) {
        memcpy(to, from, 4);
        memcpy(to + size - 4, from + size - 4, 4);
        return json_specials((uint64_t)ct_get_u32(from) << 32 | ct_get_u32(from + size - 4)) == 0;
    }
    uint64_t word = UINT64_C(0x2020202020202020);
    for (size_t at = 0; at < size; at++) {
        to[at] = from[at];
        word = word << 8 | from[at];
    }
    return json_specials(word) == 0;
}

/* `quotes` is how many quotation marks stand on each side: 2 inside a CSV cell, else 1. */
static CT_ALWAYS_INLINE void write_json(ct_writer *writer, ct_string text, size_t quotes,
                                        speller *spell)
{
    if (ct_writer_has_room(writer, text.size + 2 * quotes) &&
        copy_for_json(ct_writer_next(writer) + quotes, text)) {
        uint8_t *at = ct_writer_next(writer);
        memset(at, '"', quotes);
        memset(at + quotes + text.size, '"', quotes);
        ct_writer_advance(writer, at + text.size + 2 * quotes);
        return;
    }
    ct_write_repeated(writer, '"', quotes);
    write_escaped(writer, text, spell);
    ct_write_repeated(writer, '"', quotes);
}

void ct_write_json_string(ct_writer *writer, ct_string text)
{
    write_json(writer, text, 1, spell_json);
}

void ct_write_xml_text(ct_writer *writer, ct_string text)
{
    write_escaped(writer, text, spell_xml);
}

void ct_write_shown_value(ct_writer *writer, const ct_value *value)
{
    switch (value->type) {
    case CT_STRING:
        write_in_quotes(writer, value->as.string, spell_quoted);
        break;
    case CT_U64:
        ct_write_u64(writer, value->as.u64);
        break;
    case CT_I64:
        ct_write_i64(writer, value->as.i64);
        break;
    case CT_DOUBLE:
        ct_write_text(writer, ct_double_text(value->as.f64).text);
        break;
    case CT_BOOL:
        ct_write_text(writer, value->as.boolean ? "true" : "false");
        break;
    }
}

void ct_write_json_value(ct_writer *writer, const ct_value *value)
{
    if (value->type == CT_STRING) {
        ct_write_json_string(writer, value->as.string);
    } else if (value->type == CT_DOUBLE && !isfinite(value->as.f64)) {
        ct_write_json_string(writer, ct_str(ct_double_text(value->as.f64).text));
    } else {
        ct_write_shown_value(writer, value);
    }
}

void ct_write_json_in_csv(ct_writer *writer, const ct_value *value)
{
    if (value->type == CT_STRING) {
        write_json(writer, value->as.string, 2, spell_json_in_csv);
    } else if (value->type == CT_DOUBLE && !isfinite(value->as.f64)) {
        ct_write_format(writer, "\"\"%s\"\"", ct_double_text(value->as.f64).text);
    } else {
        ct_write_shown_value(writer, value);
    }
}

/* Some spreadsheets trim spaces before they look. */
static bool looks_like_formula(ct_string text)
{
    size_t at = 0;
    while (at < text.size && text.data[at] == ' ') {
        at++;
    }
    return at < text.size && ct_is_one_of(text.data[at], "=+-@");
}

/* Semicolons count too, since they part the cells in many locales. */
static bool needs_quotes(ct_string text)
{
    for (size_t i = 0; i < text.size; i++) {
        char c = text.data[i];
        if (c == ',' || c == ';' || c == '"' || c == '\r' || c == '\n') {
            return true;
        }
    }
    return false;
}

void ct_write_csv_cell(ct_writer *writer, ct_string text, bool raw)
{
    const char *quote = needs_quotes(text) ? "\"" : "";
    ct_write_text(writer, quote);
    if (!raw && looks_like_formula(text)) {
        ct_write_char(writer, '\'');
    }
    write_escaped(writer, text, raw ? spell_raw_csv : spell_csv);
    ct_write_text(writer, quote);
}
