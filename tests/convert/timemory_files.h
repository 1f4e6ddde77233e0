/* Small timemory files. Their text has ' for ", and results live until the program ends. */
#ifndef TEST_CONVERT_TIMEMORY_FILES_H
#define TEST_CONVERT_TIMEMORY_FILES_H

#include "support/trees.h"

#include <calltree/convert.h>

#define SECONDS "'type':'wall','description':'Timer','unit_repr':'sec'"

const char *with_double_quotes(const char *text);

/* A file of one component, whose members these are. */
const char *timemory_file(const char *members);

/* A flat file of one list. */
const char *timemory_list(const char *facts, const char *rows);

/* A flat row of one lap, in seconds and with no statistics. */
const char *timemory_row(const char *prefix, unsigned depth, uint64_t hash, uint64_t rolling_hash,
                         uint64_t nanoseconds);

/* Imports with `options`, and checks that the tree is sound and survives saving. */
ct_tree *timemory_tree(const char *file, ct_import_options options);

/* The outline of a tree without its args. */
const char *bare_outline(const ct_tree *tree);

const char *exported_as(const ct_tree *tree, ct_export_options options);
const char *timemory_table_of(const ct_tree *tree);

#endif
