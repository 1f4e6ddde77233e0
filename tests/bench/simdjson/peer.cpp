#include "peer.h"

#include <simdjson.h>

static_assert(PEER_PADDING >= simdjson::SIMDJSON_PADDING);

static uint64_t partial_of(simdjson::dom::element value)
{
    uint64_t partial = 0;
    std::string_view text;
    simdjson::dom::object args;
    if (value.get(partial) == simdjson::SUCCESS) {
        return partial;
    }
    if (value.get(text) == simdjson::SUCCESS) {
        return text.size();
    }
    if (value.get(args) == simdjson::SUCCESS) {
        for (auto arg : args) {
            partial += arg.key.size();
        }
    }
    return partial;
}

size_t peer_parse_lines(const char *text, size_t size, uint64_t *partial)
{
    simdjson::dom::parser parser;
    size_t records = 0;
    for (std::string_view rest(text, size); !rest.empty();) {
        size_t length = std::min(rest.find('\n'), rest.size() - 1) + 1;
        simdjson::dom::object record;
        size_t end = rest.rfind('}', length - 1) + 1; /* a Chrome trace has a comma after it */
        if (parser.parse(rest.data(), end, false).get(record) == simdjson::SUCCESS) {
            for (auto field : record) {
                *partial += partial_of(field.value);
            }
            records++;
        }
        rest.remove_prefix(length);
    }
    return records;
}
