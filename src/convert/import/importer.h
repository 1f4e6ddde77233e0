/* What a format's probe and reader are given, and the help that they share. A reader's messages
 * need not name the path. */
#ifndef CT_CONVERT_IMPORT_IMPORTER_H
#define CT_CONVERT_IMPORT_IMPORTER_H

#include "convert/import/feed.h"
#include "convert/row.h"
#include "core/base/scope.h"
#include "core/record/builder.h"
#include "query/batch.h"
#include "text/json.h"
#include "text/line.h"

typedef struct ct_importer {
    const ct_import_options *options; /* with the default limits filled in */
    const char *path;                 /* NULL for memory */
    bool is_unasked;                  /* it was found in a directory: claim it only if sure */
    const ct_scan_options *wants;     /* NULL for everything */
    struct ct_neighbours *neighbours; /* or NULL */
    ct_string head;                   /* the first CT_HEAD_SIZE bytes or so */
    bool is_head_whole;
    ct_heap *scratch; /* for memory that is bounded */
    ct_error *error;  /* not NULL */

    /* For a reader only. */
    ct_source *source; /* from the first byte */
    ct_builder *builder;
    ct_scope *scope; /* the reader's memory and its first failure; see ct_importer_read() */
    ct_heap *heap;   /* the scope's, for memory that grows with the input */
    ct_listener warnings;
    bool may_be_empty; /* it sets this for a profile that is whole, even if it has no samples */

    const ct_format_row *row;
    const char *readable_formats; /* their names, for a refusal */
    ct_feed *feed;
    const char *const *later_parts;
    size_t later_part_count;
} ct_importer;

/* Runs the format's reader inside a scope. The reader need not free what it takes from `heap`. Its
 * steps may record a failure in `scope` and return false; that failure then takes precedence over
 * the status that the reader returns. */
ct_status ct_importer_read(ct_importer *importer);

/* What a reader returns if all of its failures are in the scope. */
static inline ct_status ct_importer_status(const ct_importer *importer)
{
    return ct_scope_status(importer->scope, importer->error);
}

/* Counts things of one kind, and remembers where the first was. Start from {0}. */
typedef struct ct_incidents {
    uint64_t count;
    uint64_t line; /* 0 in a binary file */
    uint64_t offset;
} ct_incidents;

static inline void ct_note_incident(ct_incidents *incidents, uint64_t line, uint64_t offset)
{
    if (incidents->count++ == 0) {
        incidents->line = line;
        incidents->offset = offset;
    }
}

/* Warns "skipped 2 damaged lines, the first at line 7", unless the count is 0. */
void ct_importer_mention(const ct_importer *importer, const ct_incidents *incidents,
                         const char *verb, const char *singular, const char *plural);

/* The next three return false if the scope has failed, now or earlier. */

/* Warns of damage, which `status` classifies. A strict import fails instead. CT_ERR_TRUNCATED also
 * marks the tree as cut short. */
bool ct_importer_report_damage(const ct_importer *importer, ct_status status, uint64_t offset,
                               const char *format, ...) CT_PRINTF(4, 5);

/* Like ct_importer_mention(), but the incidents are damage, so a strict import fails. */
bool ct_importer_report_incidents(const ct_importer *importer, const ct_incidents *incidents,
                                  const char *verb, const char *singular, const char *plural);

/* Reports any damage that ended `source` early. If the input has another file, moves `source` and
 * `path` on to that file; else sets `source` to NULL. */
bool ct_importer_next_file(ct_importer *importer);

/* Warns "skipped ..." likewise, of what damage has cost. A strict import fails instead. */
ct_status ct_importer_lose(const ct_importer *importer, const ct_incidents *incidents,
                           const char *singular, const char *plural);

/* Damage of one kind, and what was done about it. */
typedef struct ct_trouble {
    const ct_incidents *incidents;
    const char *verb;
    const char *singular;
    const char *plural;
} ct_trouble;

/* As ct_importer_lose(), for each in turn. */
ct_status ct_importer_report(const ct_importer *importer, const ct_trouble *troubles, size_t count);

/* Warns of any other damage, which `status` classifies. A strict import fails instead.
 * CT_ERR_TRUNCATED also marks the tree as cut short. */
ct_status ct_importer_damage(const ct_importer *importer, ct_status status, uint64_t offset,
                             const char *format, ...) CT_PRINTF(4, 5);

static inline ct_status ct_importer_fail_memory(const ct_importer *importer)
{
    return ct_heap_fail(importer->heap, importer->error);
}

/* CT_ERR_FORMAT: "the file seems to be `what`; calltree reads ...". */
ct_status ct_importer_refuse(const ct_importer *importer, const char *what);

/* The setting's value, "" for a flag, or NULL. */
const char *ct_importer_setting(const ct_importer *importer, const char *name);

/* Sets `*chosen`, which holds the default, to the column that the options name, and records it as
 * CT_KEY_WEIGHT. Fails with CT_ERR_ARGUMENT, and lists the columns, if there is none such. */
ct_status ct_importer_choose_weight(const ct_importer *importer, const ct_string *columns,
                                    size_t count, size_t *chosen);

/* Records the unit of the values of an arg, as the metadata "unit.KEY". */
void ct_importer_set_arg_unit(const ct_importer *importer, ct_string key, ct_string unit);

/* Adds an entry whose key is `prefix` and an arg's key to the tree's metadata. */
void ct_importer_describe_arg(const ct_importer *importer, const char *prefix, ct_string key,
                              ct_value value);

/* Whether the arg, or one that is nested in it, is of use to the caller. */
bool ct_importer_wants_arg(const ct_importer *importer, ct_string key);

/* Reads the whole input into `bytes`, which the caller frees whatever this returns. */
ct_status ct_importer_read_all(const ct_importer *importer, ct_buffer *bytes);

/* Opens a tokenizer with the import's limits, over the input or any other source. */
void ct_importer_open_json(const ct_importer *importer, ct_source *source, ct_json *json);

/* Reports any damage that ended `source` early. If the input has another part, moves `source` and
 * `path` on to it; else sets `source` to NULL. */
ct_status ct_importer_end_part(ct_importer *importer);

/* ---- A source's own tables ------------------------------------------------------------------- */

/* Keeping a source's own tables, such as its descriptors or events, as entries "list.N.field". */

typedef struct ct_item_key {
    char text[64];
} ct_item_key;

/* "list.N.field", or "list.N" for a NULL field. */
ct_item_key ct_key_of_item(const char *list, uint64_t number, const char *field);

/* Adds each field to the tree's metadata. Their keys are C strings. */
void ct_add_item(ct_builder *builder, const char *list, uint64_t number, const ct_arg *fields,
                 size_t count);

/* ct_add_arg(), for a key that is not worth interning ahead. */
static inline void ct_add_named_arg(ct_recorder *recorder, const char *key, ct_value value)
{
    ct_add_arg(recorder, ct_intern(recorder, ct_str(key)), value);
}

/* Interns text that no one thread owns. A failure is kept for the builder to report. */
ct_name ct_shared_name(ct_builder *builder, ct_string text);

/* ---- Lines ----------------------------------------------------------------------------------- */

/* The lines of a text input that are not blank, for the formats that hold stacks. */

typedef struct ct_line {
    ct_string text; /* without the blanks around it */
    uint64_t number;
    uint64_t offset;
    ct_string indent;
    bool is_ended;
    bool is_cut; /* by damage to gzip data, so a last number may have lost digits */
} ct_line;

/* Hands each line, which lasts for the call, to `read` until that fails. `count`, which may be
 * NULL, receives the number of lines that have an ending, blank ones included. */
ct_status ct_read_lines(const ct_importer *importer,
                        ct_status (*read)(void *context, const ct_line *line), void *context,
                        uint64_t *count);

#endif
