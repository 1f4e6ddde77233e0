/* What the files that read timemory JSON share. */
#ifndef CT_FORMATS_TIMEMORY_DOCUMENT_H
#define CT_FORMATS_TIMEMORY_DOCUMENT_H

#include "convert/formats/timemory/timemory.h"
#include "convert/import/importer.h"

/* ---- The document ---------------------------------------------------------------------------- */

/* A timemory file in memory. Members come in any order, and the meaning of a tag or a unit depends
 * on all rows, so a file is parsed whole before any of it is recorded. */

/* Neighbouring items of one of the document's arrays. */
typedef struct ct_timemory_run {
    size_t first;
    size_t count;
} ct_timemory_run;

/* One value of a row. All but `raw` are in the display unit, and NaN where the file has none. */
typedef struct ct_timemory_figures {
    uint64_t raw; /* 0 unless the file has a whole number */
    double total;
    double sum;
    double min;
    double max;
    double squares;
    double deviation;
} ct_timemory_figures;

/* A row of the flat layout, or a node of the tree layout. */
typedef struct ct_timemory_row {
    ct_string name; /* the whole prefix, until it is linked */
    ct_timemory_run values;
    ct_string threads; /* as CT_ARG_TIMEMORY_THREADS */
    uint64_t thread;
    uint64_t hash;
    uint64_t rolling_hash;
    uint64_t depth;
    uint64_t laps;
    uint64_t sample_count; /* of the statistics */
    uint64_t line;
    uint64_t offset;
    size_t parent; /* an earlier row of the document, or CT_NO_PARENT */
    bool has_thread;
    bool has_hash;
    bool has_rolling_hash;
    bool is_placeholder; /* its children take its place */
} ct_timemory_row;

/* The rows of one rank, or of several that were collapsed. */
typedef struct ct_timemory_list {
    ct_timemory_run rows;
    ct_string rank_tag; /* without its bar */
    uint64_t rank;
    uint64_t pid;
    bool has_pid;
    bool is_one_of_many_ranks;
} ct_timemory_list;

typedef struct ct_timemory_component {
    ct_string key;
    ct_timemory_run facts;
    ct_timemory_run lists;
    ct_timemory_run rows;
    size_t value_count; /* the most that a row has */
    bool is_flat;
} ct_timemory_component;

typedef struct ct_timemory_document {
    ct_arena texts;
    ct_buffer components; /* those that have rows */
    ct_buffer facts;      /* of ct_arg, under the keys of timemory.h */
    ct_buffer lists;
    bool has_ranks; /* a component lists its ranks, even if it has none */
    ct_buffer rows;
    ct_buffer values;
} ct_timemory_document;

/* Whatever it returns, the caller frees the document. */
ct_status ct_timemory_parse(const ct_importer *importer, ct_timemory_document *document);
void ct_timemory_document_free(ct_timemory_document *document);

/* Gives each of the component's rows its bare name, its thread and a parent that is no placeholder,
 * and each list its rank. */
ct_status ct_timemory_link(const ct_importer *importer, const ct_timemory_document *document,
                           const ct_timemory_component *component);

/* Records a linked component's measure and rows, whose durations are the value at `weight`. */
ct_status ct_timemory_record(const ct_importer *importer, const ct_timemory_document *document,
                             const ct_timemory_component *component, size_t weight);

static inline ct_timemory_list *ct_timemory_list_at(const ct_timemory_document *document,
                                                    size_t index)
{
    return (ct_timemory_list *)ct_buffer_items(&document->lists) + index;
}

static inline ct_timemory_row *ct_timemory_row_at(const ct_timemory_document *document,
                                                  size_t index)
{
    return (ct_timemory_row *)ct_buffer_items(&document->rows) + index;
}

static inline ct_timemory_figures *ct_timemory_figures_of(const ct_timemory_document *document,
                                                          const ct_timemory_row *row, size_t index)
{
    return (ct_timemory_figures *)ct_buffer_items(&document->values) + row->values.first + index;
}

static inline ct_metadata ct_timemory_facts(const ct_timemory_document *document,
                                            const ct_timemory_component *component)
{
    const ct_arg *facts = ct_buffer_items(&document->facts);
    size_t count = component->facts.count;
    return (ct_metadata){count > 0 ? facts + component->facts.first : NULL, count};
}

/* ---- The parser: parser.c -------------------------------------------------------------------- */

/* Between parse.c, which follows a file's structure, and parse_row.c, which reads one row. Every
 * failure becomes the tokenizer's fault, which ends all loops. */

typedef struct ct_timemory_parser {
    const ct_importer *importer;
    ct_timemory_document *document;
    ct_json json;
    ct_timemory_list list; /* the one being read */
    ct_buffer threads;     /* the text of the latest row's */
    ct_incidents miscounted_lists;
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

/* Also takes 3.0 and "3", which a script that has been over the file may have written. */
bool ct_timemory_as_count(const ct_json_token *token, uint64_t *count);

/* timemory writes several values as an array, or as an object such as {"first": 1, "second": 2}.
 * A lone scalar is its own only item. */
typedef struct ct_timemory_items {
    ct_json_token whole;
    ct_json_token item;
    size_t place; /* of the item, which in a pair goes by its key */
    size_t count; /* so far */
} ct_timemory_items;

/* Begins the next value, and then reads one of its items a call. */
ct_timemory_items ct_timemory_open_items(ct_timemory_parser *parser);
bool ct_timemory_next_item(ct_timemory_parser *parser, ct_timemory_items *items);

/* Reads a flat row, or a tree's "node", into all of `row` but its parent. */
void ct_timemory_parse_row(ct_timemory_parser *parser, ct_timemory_row *row);

#endif
