/* simdjson visits every field of every line, and keeps nothing. */
#ifndef BENCH_SIMDJSON_PEER_H
#define BENCH_SIMDJSON_PEER_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

enum {
    PEER_PADDING = 128 /* readable bytes that must follow the text */
};

/* Returns the number of records, and adds up something of each field in `*digest`. */
size_t peer_parse_lines(const char *text, size_t size, uint64_t *partial);

#ifdef __cplusplus
}
#endif

#endif
