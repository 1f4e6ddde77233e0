/* What a format's probe and reader are given, and the help that all readers share.
 *
 * A probe looks at `head` and says whether the input is in its format. A reader then takes the
 * input from `source` and records it in `builder`. The reader runs inside a scope (see
 * core/base/scope.h), so it frees nothing, and its steps return false after a failure:
 *
 *     static void read_my_format(ct_importer *importer)
 *     {
 *         my_reader reader = {.importer = importer};
 *         if (ct_read_lines(importer, read_line, &reader, NULL)) {
 *             ct_importer_report_incidents(importer, &reader.damaged, "skipped", "line", "lines");
 *         }
 *     }
 *
 * A reader's messages need not name the file, since the caller adds the path.
 *
 * The *head* is the first 64 KiB of the input. The *builder* makes the tree from the calls that it
 * is given. A *scope* owns the reader's memory and keeps its first failure. A *job* is all the
 * inputs of one command. */
#ifndef CT_CONVERT_IMPORT_IMPORTER_H
#define CT_CONVERT_IMPORT_IMPORTER_H

#include "convert/import/input.h"
#include "convert/row.h"
#include "core/base/array.h"
#include "core/base/scope.h"
#include "core/record/builder.h"
#include "query/batch.h"
#include "text/json.h"
#include "text/line.h"

typedef struct ct_importer {
    const ct_import_options *options; /* with the default limits filled in */
    const char *path;                 /* NULL for memory */

    /* The user did not name this file, but only its directory. So a probe should take it only if
     * sure. */
    bool is_unasked;
    const ct_scan_options *scan_options; /* which args the caller will use; NULL for all */
    struct ct_neighbours *neighbours;    /* the other inputs of the job, or NULL */
    ct_string head;                      /* the first CT_HEAD_SIZE bytes or so */
    bool is_head_whole;                  /* the input has no more than that */
    ct_heap *scratch;                    /* has no limit, and is for buffers of a bounded size */
    ct_error *error;                     /* not NULL */

    /* These are set for a reader, but not for a probe. */
    ct_source *source; /* starts at the first byte, so the head comes again */
    ct_builder *builder;
    ct_scope *scope; /* the reader's memory and its first failure */
    ct_heap *heap;   /* the scope's, for memory that grows with the input */
    ct_listener warnings;
    bool may_be_empty; /* a reader sets this if the file is valid even though it has no calls */

    /* These serve the functions below. */
    const ct_format_row *row;     /* the input's format */
    const char *readable_formats; /* their names, for a refusal */
    ct_import_input *input;
    const char *const *later_paths; /* the remaining files, if the input is split over several */
    size_t later_path_count;
} ct_importer;

/* ---- Running a reader ------------------------------------------------------------------------ */

/* Runs the format's reader inside a new scope, and returns that scope's first failure, if any. */
ct_status ct_importer_read(ct_importer *importer);

/* False if the scope or the builder has failed. Recording functions return nothing, so a long loop
 * asks this now and then to end early. */
bool ct_importer_is_ok(const ct_importer *importer);

/* ---- Damage ---------------------------------------------------------------------------------- */

/* Counts oddities of one kind, such as damaged lines, and remembers where the first was, so that
 * one warning can cover them all. Start from {0}. */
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

/* Warns "skipped 2 comments, the first at line 7", unless the count is 0. */
void ct_importer_mention(const ct_importer *importer, const ct_incidents *incidents,
                         const char *verb, const char *singular, const char *plural);

/* Like ct_importer_mention(), but the incidents are damage, so a strict import fails instead. The
 * result, here and below, is false if the scope has failed, now or earlier. */
bool ct_importer_report_incidents(const ct_importer *importer, const ct_incidents *incidents,
                                  const char *verb, const char *singular, const char *plural);

/* Warns of any other damage, which `status` classifies. A strict import fails instead.
 * CT_ERR_TRUNCATED also marks the tree as cut short. */
bool ct_importer_report_damage(const ct_importer *importer, ct_status status, uint64_t offset,
                               const char *format, ...) CT_PRINTF(4, 5);

/* CT_ERR_FORMAT: "the file seems to be `what`; calltree reads ...". A probe may call it too. */
ct_status ct_importer_refuse(const ct_importer *importer, const char *what, ct_error *error);

/* ---- Options --------------------------------------------------------------------------------- */

/* The value of one of the format's settings, "" for a flag, or NULL if it was not given. */
const char *ct_importer_setting(const ct_importer *importer, const char *name);

/* For a file with several columns of numbers, such as "cpu" and "alloc", of which one becomes the
 * nodes' durations, or *weight*. Set `*chosen` to the position of the default column first. If the
 * option `weight` names a column, `*chosen` moves to that one. The chosen name is recorded as
 * CT_KEY_WEIGHT. If no column has the name that was asked for, the scope fails with
 * CT_ERR_ARGUMENT. */
bool ct_importer_choose_weight(const ct_importer *importer, const ct_string *columns, size_t count,
                               size_t *chosen);

/* Whether the caller will use the arg, or one that is nested in it, such as "a.b" in "a". */
bool ct_importer_wants_arg(const ct_importer *importer, ct_string key);

/* ---- Reading --------------------------------------------------------------------------------- */

/* Reads the whole input into the scope's memory. */
bool ct_importer_read_all(const ct_importer *importer, ct_string *bytes);

/* Opens a tokenizer with the import's limits, over the input or any other source. */
void ct_importer_open_json(const ct_importer *importer, ct_source *source, ct_json *json);

/* Reports any damage that ended `source` early. If the input has another file, moves `source` and
 * `path` on to that file; else sets `source` to NULL. */
bool ct_importer_next_file(ct_importer *importer);

/* A line of text that is not blank. */
typedef struct ct_line {
    ct_string text;   /* without the blanks around it */
    ct_string indent; /* the blanks before it */
    uint64_t number;  /* from 1 */
    uint64_t offset;
    bool is_ended; /* it has a line ending, which only the last line can lack */
    bool is_cut;   /* damaged gzip data ended it, so a last number may have lost digits */
} ct_line;

/* Hands each line to `read`, until that returns false. A line lasts for the call. `count`, which
 * may be NULL, receives the number of lines that have an ending, blank ones included. */
bool ct_read_lines(const ct_importer *importer, bool (*read)(void *context, const ct_line *line),
                   void *context, uint64_t *count);

/* ---- Recording ------------------------------------------------------------------------------- */

/* Interns text that belongs to no one thread. After a failure, which the builder keeps, the name is
 * the empty one. */
ct_name ct_shared_name(ct_builder *builder, ct_string text);

/* ct_add_arg(), for a key that is not worth interning ahead. */
static inline void ct_add_named_arg(ct_recorder *recorder, const char *key, ct_value value)
{
    ct_add_arg(recorder, ct_intern(recorder, ct_str(key)), value);
}

/* Adds an entry to the tree's metadata, whose key is `prefix` followed by an arg's key. */
void ct_importer_describe_arg(const ct_importer *importer, const char *prefix, ct_string key,
                              ct_value value);

/* Records the unit of an arg's values, as the metadata "unit.KEY". */
void ct_importer_set_arg_unit(const ct_importer *importer, ct_string key, ct_string unit);

/* Metadata is flat, so a file's own lists are kept under keys such as "bookmark.3.text". */
typedef struct ct_item_key {
    char text[64];
} ct_item_key;

/* Gives "list.N.field", or "list.N" for a NULL field. */
ct_item_key ct_key_of_item(const char *list, uint64_t number, const char *field);

/* Adds the fields of item N to the tree's metadata. Their keys must be C strings. */
void ct_add_item(ct_builder *builder, const char *list, uint64_t number, const ct_arg *fields,
                 size_t count);

#endif
