/* Writing a user's text, which may hold any bytes, so that it stays text where it lands. */
#ifndef CT_TEXT_ESCAPE_H
#define CT_TEXT_ESCAPE_H

#include "core/io/stream.h"

/* For a terminal: control characters and bytes that are not UTF-8 are spelled out. */
void ct_write_shown(ct_writer *writer, ct_string text);

/* A value for a terminal, with a string in quotes. */
void ct_write_shown_value(ct_writer *writer, const ct_value *value);

/* A JSON string, quotes included. Bytes that are not UTF-8 become U+FFFD. */
void ct_write_json_string(ct_writer *writer, ct_string text);

/* A JSON value. JSON has no NaN or infinity, so those become the strings "nan", "inf", "-inf". */
void ct_write_json_value(ct_writer *writer, const ct_value *value);

/* A JSON value, inside a quoted CSV cell. */
void ct_write_json_in_csv(ct_writer *writer, const ct_value *value);

/* For XML content or a quoted attribute: as for a terminal, and markup becomes entities. */
void ct_write_xml_text(ct_writer *writer, ct_string text);

/* One CSV cell, quoted where RFC 4180 requires. Unless `raw`, it is spelled as for a terminal,
 * and gets an apostrophe in front where a spreadsheet would take it for a formula. */
void ct_write_csv_cell(ct_writer *writer, ct_string text, bool raw);

#endif
