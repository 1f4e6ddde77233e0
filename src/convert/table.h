/* The table of formats. Lookup, detection, the command's help and the tests all loop over it, so a
 * new format is its own files and one row in table.c. */
#ifndef CT_CONVERT_TABLE_H
#define CT_CONVERT_TABLE_H

#include <calltree/convert.h>

struct ct_importer;
struct ct_exporter;

typedef struct ct_format_row {
    ct_format about;

    /* Looks at the importer's `head`: CT_OK claims the input, and CT_ERR_FORMAT passes it on. */
    ct_status (*probe)(struct ct_importer *importer);
    /* Records the input in the importer's builder, which the caller then finishes. */
    ct_status (*read)(struct ct_importer *importer);
    bool is_text;   /* `head` and `source` are UTF-8, whatever the input's encoding */
    bool is_stream; /* cut or damaged gzip just ends the source, with a warning */

    /* Optional: makes the tree that is written in place of the caller's. */
    ct_status (*prepare)(struct ct_exporter *exporter, ct_tree **prepared);
    /* Writes to the exporter's `out`. Without it, the tree is saved in `encoding`. */
    ct_status (*write)(struct ct_exporter *exporter);
    /* Optional: takes over an export to a path, and calls ct_exporter_save() for each file. */
    ct_status (*save)(struct ct_exporter *exporter);
    ct_encoding encoding; /* unless the options give one */
} ct_format_row;

/* Rows are probed in this order. NULL past the end. */
const ct_format_row *ct_format_row_at(size_t index);

static inline const ct_format_row *ct_row_of(const ct_format *format)
{
    return (const ct_format_row *)format;
}

typedef struct ct_format_list {
    char text[256];
} ct_format_list;

/* The names of the formats that can be exported, or else imported, for a message. */
ct_format_list ct_list_formats(bool for_export);

/* CT_ERR_ARGUMENT, with the list, if no format of that name goes in that direction. */
ct_status ct_find_format(const char *name, bool for_export, const ct_format_row **row,
                         ct_error *error);

/* CT_ERR_ARGUMENT for a setting that no format declares, or that lacks its value. */
ct_status ct_check_settings(const ct_setting *settings, size_t count, ct_error *error);

/* The value of the last setting of that name, "" for a flag, or NULL. */
const char *ct_find_setting(const ct_setting *settings, size_t count, const char *name);

#endif
