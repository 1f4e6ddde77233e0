/* The table of formats. Lookup, detection, the command's help and the tests all loop over it, so a
 * new format is its own files and one row in table.c. */
#ifndef CT_CONVERT_TABLE_H
#define CT_CONVERT_TABLE_H

#include "convert/row.h"

/* Rows are probed in this order. NULL past the end. */
const ct_format_row *ct_format_row_at(size_t index);

/* The *row*, or table entry, that a format's public description belongs to. The description is the
 * row's first field, so a cast is enough. NULL gives NULL. */
static inline const ct_format_row *ct_row_of(const ct_format *format)
{
    return (const ct_format_row *)format;
}

typedef struct ct_format_list {
    char text[256];
} ct_format_list;

/* The names of the formats that can be exported, or else imported, for a message. */
ct_format_list ct_list_formats(bool for_export);

/* Finds the format of that name or extension, which must be writable if `for_export`, and else
 * readable. Otherwise fails with CT_ERR_ARGUMENT, and a message that lists the formats that are. */
ct_status ct_find_format(const char *name, bool for_export, const ct_format_row **row,
                         ct_error *error);

/* CT_ERR_ARGUMENT for a setting that no format declares, or that lacks its value. */
ct_status ct_check_settings(const ct_setting *settings, size_t count, ct_error *error);

#endif
