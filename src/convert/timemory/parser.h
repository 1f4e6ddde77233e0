/* Between parse.c, which follows a file's structure, and parse_row.c, which reads one row. Every
 * failure becomes the tokenizer's fault, which ends all loops. */
#ifndef CT_CONVERT_TIMEMORY_PARSER_H
#define CT_CONVERT_TIMEMORY_PARSER_H

#include "convert/timemory/document.h"

typedef struct ct_timemory_parser {
    const ct_importer *importer;
    ct_timemory_document *document;
    ct_json json;
    ct_timemory_list list; /* the one being read */
    ct_buffer threads;     /* the text of the latest row's */
    ct_tally miscounted_lists;
} ct_timemory_parser;

/* Fails with "the JSON at line 3, column 7: " and the message, unless there is a fault already. */
void ct_timemory_refuse(ct_timemory_parser *parser, ct_status status, const char *format, ...)
    CT_PRINTF(3, 4);

/* These fail for the parser if the heap refuses. */
bool ct_timemory_append(ct_timemory_parser *parser, ct_buffer *array, const void *item,
                        size_t size);
ct_string ct_timemory_keep(ct_timemory_parser *parser, ct_string text);

/* Each reads the next value. `what` names it, should it be of another type. */
bool ct_timemory_open(ct_timemory_parser *parser, ct_json_type type, const char *what);
uint64_t ct_timemory_parse_count(ct_timemory_parser *parser, const char *what);
void ct_timemory_skip(ct_timemory_parser *parser);

/* timemory writes several values as an array, or as an object such as {"first": 1, "second": 2}.
 * Given the token that began a value, reads its next item; a lone scalar is its own only item. */
bool ct_timemory_next_item(ct_timemory_parser *parser, const ct_json_token *whole, size_t index,
                           ct_json_token *item);

/* Reads a flat row, or a tree's "node", into all of `row` but its parent. */
void ct_timemory_parse_row(ct_timemory_parser *parser, ct_timemory_row *row);

#endif
