/* Decoding and encoding UTF-8, and spelling any bytes so that a terminal can safely show them.
 * Names in a trace may hold any bytes, so malformed text is expected here. */
#include "core/base/utf8.h"

#include <stdio.h>

/* The length that a lead byte promises, or 0 if it cannot lead. */
static size_t sequence_length(uint8_t lead)
{
    if (lead < 0x80) {
        return 1;
    }
    if (lead < 0xc2 || lead > 0xf4) {
        return 0;
    }
    if (lead < 0xe0) {
        return 2;
    }
    return lead < 0xf0 ? 3 : 4;
}

static bool is_character(uint32_t code)
{
    return code < 0xd800 || (code > 0xdfff && code <= 0x10ffff);
}

static int32_t decode(const uint8_t *bytes, size_t length)
{
    /* By length: the least code that needs so many bytes, and the lead byte's bits of the code. */
    static const int32_t least[] = {0, 0, 0x80, 0x800, 0x10000};
    static const uint8_t lead_bits[] = {0, 0x7f, 0x1f, 0x0f, 0x07};

    int32_t code = bytes[0] & lead_bits[length];
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80) {
            return CT_NOT_UTF8;
        }
        code = code << 6 | (bytes[i] & 0x3f);
    }
    return code >= least[length] && is_character((uint32_t)code) ? code : CT_NOT_UTF8;
}

int32_t ct_utf8_next(ct_string *text)
{
    const uint8_t *bytes = (const uint8_t *)text->data;
    size_t length = sequence_length(bytes[0]);
    int32_t code = length == 0 || length > text->size ? CT_NOT_UTF8 : decode(bytes, length);
    size_t taken = code == CT_NOT_UTF8 ? 1 : length;
    text->data += taken;
    text->size -= taken;
    return code;
}

size_t ct_spell_utf8(uint32_t code, uint8_t spelled[4])
{
    static const uint8_t leads[] = {0, 0, 0xc0, 0xe0, 0xf0};
    code = is_character(code) ? code : 0xfffd;
    size_t size = 1 + (size_t)(code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
    for (size_t i = size - 1; i > 0; i--) {
        spelled[i] = (uint8_t)(0x80 | (code & 0x3f));
        code >>= 6;
    }
    spelled[0] = (uint8_t)(leads[size] | code);
    return size;
}

/* The C1 controls, line separators, and the marks that reorder the text around them. */
static bool is_wide_control(int32_t code)
{
    return (code >= 0x80 && code <= 0x9f) || (code >= 0x2028 && code <= 0x202e) ||
           (code >= 0x2066 && code <= 0x2069);
}

size_t ct_show_character(ct_string *text, char shown[CT_SHOWN_CHARACTER_MAX])
{
    const char *first = text->data;
    int32_t code = ct_utf8_next(text);
    if (code == '\n' || code == '\t') {
        return (size_t)snprintf(shown, CT_SHOWN_CHARACTER_MAX, "\\%c", code == '\n' ? 'n' : 't');
    }
    /* This includes CT_NOT_UTF8, which is negative. */
    if (code < ' ' || code == 0x7f) {
        return (size_t)snprintf(shown, CT_SHOWN_CHARACTER_MAX, "\\x%02x", (uint8_t)*first);
    }
    if (is_wide_control(code)) {
        return (size_t)snprintf(shown, CT_SHOWN_CHARACTER_MAX, "\\u%04x", (uint16_t)code);
    }
    size_t size = (size_t)(text->data - first);
    memcpy(shown, first, size);
    return size;
}
