#include "convert/formats/timemory/document.h"

#include "core/base/error.h"

#include <inttypes.h>

void ct_timemory_refuse(ct_timemory_parser *parser, ct_status status, const char *format, ...)
{
    ct_json *json = &parser->json;
    if (json->fault != CT_JSON_VALID) {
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

bool ct_timemory_append(ct_timemory_parser *parser, ct_buffer *array, const void *item, size_t size)
{
    if (!ct_buffer_append(array, item, size)) {
        ct_json_fail_memory(&parser->json, parser->importer->heap);
        return false;
    }
    return true;
}

ct_string ct_timemory_keep(ct_timemory_parser *parser, ct_string text)
{
    ct_string copy = ct_arena_copy(&parser->document->texts, text);
    if (!copy.data) {
        ct_json_fail_memory(&parser->json, parser->importer->heap);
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
    return parser->json.fault == CT_JSON_VALID;
}

bool ct_timemory_as_count(const ct_json_token *token, uint64_t *count)
{
    if (token->type == CT_JSON_UNSIGNED) {
        *count = token->number;
        return true;
    }
    ct_decimal number;
    if ((token->type != CT_JSON_NUMBER && token->type != CT_JSON_STRING) ||
        !ct_parse_decimal(token->text, &number) || number.is_negative || number.fraction != 0) {
        return false;
    }
    *count = number.whole;
    return true;
}

uint64_t ct_timemory_parse_count(ct_timemory_parser *parser, const char *what)
{
    ct_json_token token;
    uint64_t count = 0;
    ct_json_value(&parser->json, &token);
    if (!ct_timemory_as_count(&token, &count)) {
        ct_timemory_refuse(parser, CT_ERR_CORRUPT, "%s is not a whole number of 64 bits", what);
    }
    return count;
}

ct_timemory_items ct_timemory_open_items(ct_timemory_parser *parser)
{
    ct_timemory_items items = {0};
    ct_json_value(&parser->json, &items.whole);
    return items;
}

static bool next_member(ct_timemory_parser *parser, ct_timemory_items *items)
{
    ct_string key;
    while (ct_json_key(&parser->json, &key)) {
        if (ct_string_is(key, "cereal_class_version")) {
            ct_json_skip_value(&parser->json);
            continue;
        }
        if (ct_string_is(key, "first") || ct_string_is(key, "second")) {
            items->place = ct_string_is(key, "first") ? 0 : 1;
        }
        return true;
    }
    return false;
}

bool ct_timemory_next_item(ct_timemory_parser *parser, ct_timemory_items *items)
{
    ct_json_type type = items->whole.type;
    items->place = items->count++;
    if (type != CT_JSON_ARRAY && type != CT_JSON_OBJECT) {
        items->item = items->whole;
        return items->place == 0 && type != CT_JSON_NONE;
    }
    bool has_more =
        type == CT_JSON_ARRAY ? ct_json_item(&parser->json) : next_member(parser, items);
    return has_more && ct_json_value(&parser->json, &items->item) != CT_JSON_NONE;
}
