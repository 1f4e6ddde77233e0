#include "convert/timemory/parser.h"

#include "base/error.h"

#include <inttypes.h>

void ct_timemory_refuse(ct_timemory_parser *parser, ct_status status, const char *format, ...)
{
    ct_json *json = &parser->json;
    if (json->fault != CT_JSON_SOUND) {
        return;
    }
    ct_error cause;
    va_list arguments;
    va_start(arguments, format);
    ct_fail_with_list(&cause, status, 0, format, arguments);
    va_end(arguments);
    uint64_t offset = ct_window_offset(&json->window);
    ct_fail(&json->window.error, status, offset,
            "the JSON at line %" PRIu64 ", column %" PRIu64 ": %s", json->line,
            offset - json->line_offset + 1, cause.message);
    json->fault = CT_JSON_FAILED;
}

static void fail_memory(ct_timemory_parser *parser)
{
    if (parser->json.fault == CT_JSON_SOUND) {
        ct_heap_fail(parser->importer->heap, &parser->json.window.error);
        parser->json.fault = CT_JSON_FAILED;
    }
}

bool ct_timemory_append(ct_timemory_parser *parser, ct_buffer *array, const void *item, size_t size)
{
    if (!ct_buffer_append(array, item, size)) {
        fail_memory(parser);
        return false;
    }
    return true;
}

ct_string ct_timemory_keep(ct_timemory_parser *parser, ct_string text)
{
    ct_string copy = ct_arena_copy(&parser->document->texts, text);
    if (!copy.data) {
        fail_memory(parser);
        return ct_str("");
    }
    return copy;
}

bool ct_timemory_open(ct_timemory_parser *parser, ct_json_type type, const char *what)
{
    ct_json_token token;
    if (ct_json_value(&parser->json, &token) != type) {
        ct_timemory_refuse(parser, CT_ERR_CORRUPT, "%s is not %s", what,
                           type == CT_JSON_OBJECT ? "an object" : "an array");
    }
    return parser->json.fault == CT_JSON_SOUND;
}

uint64_t ct_timemory_parse_count(ct_timemory_parser *parser, const char *what)
{
    ct_json_token token;
    ct_json_type type = ct_json_value(&parser->json, &token);
    if (type == CT_JSON_UNSIGNED) {
        return token.number;
    }
    /* A script that has been over the file may have written 3.0, or "3". */
    ct_decimal number;
    if ((type == CT_JSON_NUMBER || type == CT_JSON_STRING) &&
        ct_parse_decimal(token.text, &number) && !number.is_negative && number.fraction == 0) {
        return number.whole;
    }
    ct_timemory_refuse(parser, CT_ERR_CORRUPT, "%s is not a whole number of 64 bits", what);
    return 0;
}

void ct_timemory_skip(ct_timemory_parser *parser)
{
    ct_json_token token;
    ct_json_value(&parser->json, &token);
    ct_json_skip(&parser->json, &token);
}

bool ct_timemory_next_item(ct_timemory_parser *parser, const ct_json_token *whole, size_t index,
                           ct_json_token *item)
{
    ct_json *json = &parser->json;
    if (whole->type == CT_JSON_ARRAY) {
        return ct_json_item(json) && ct_json_value(json, item) != CT_JSON_NONE;
    }
    if (whole->type != CT_JSON_OBJECT) {
        *item = *whole;
        return index == 0 && whole->type != CT_JSON_NONE;
    }
    ct_string key;
    while (ct_json_key(json, &key)) {
        if (!ct_string_is(key, "cereal_class_version")) {
            return ct_json_value(json, item) != CT_JSON_NONE;
        }
        ct_timemory_skip(parser);
    }
    return false;
}
