/* What the pictures share. */
#ifndef CT_REPORT_SVG_H
#define CT_REPORT_SVG_H

#include "core/io/writer.h"

/* Opens the document, with its style sheet and its background. */
void ct_begin_svg(ct_writer *out, unsigned width, unsigned height, ct_string style);

/* The longest start of `text` that has at most `size` bytes and splits no character. */
ct_string ct_cut_text(ct_string text, size_t size);

/* Adds `lead` and the reasons to a heading, if the job is not the whole run. */
void ct_write_svg_lacks(ct_writer *out, const ct_tree *head, const char *lead);

#endif
