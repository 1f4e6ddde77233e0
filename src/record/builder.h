/* The builder, and what the library's own code may do with it beyond the public functions. */
#ifndef CT_RECORD_BUILDER_H
#define CT_RECORD_BUILDER_H

#include "base/map.h"
#include "format/metadata.h"
#include "format/string_table.h"
#include "record/nest.h"

#include <calltree/record.h>
#include <pthread.h>

struct ct_builder {
    ct_heap heap;
    atomic_uint_least32_t name_count; /* lets a recorder check a ct_name without the lock */

    pthread_mutex_t lock; /* guards all below */
    ct_string_table strings;
    ct_buffer recorders; /* of ct_recorder * */
    ct_map recorder_by_key;
    ct_metadata_group metadata;
    ct_error error; /* the first that has not been reported */
    bool has_kind;
    bool has_unit;
    bool is_finished;
};

static inline size_t ct_builder_recorder_count(const ct_builder *builder)
{
    return builder->recorders.size / sizeof(void *);
}

/* Keeps `cause` for ct_builder_finish(), unless there was an error before it. */
void ct_builder_keep_error(ct_builder *builder, const ct_error *cause);

/* The error that ct_builder_finish() would report, so that long work can end early. */
ct_status ct_builder_status(ct_builder *builder, ct_error *error);

/* Interns for the whole builder, under its lock. */
ct_status ct_builder_intern(ct_builder *builder, ct_string text, const ct_interned **string,
                            ct_error *error);

/* The text of a name, which lives until the builder finishes. */
ct_string ct_builder_text(ct_builder *builder, ct_name name);

/* Like ct_builder_add_metadata(), for a key that may hold any bytes. */
void ct_builder_add_entry(ct_builder *builder, ct_arg entry);

/* Adds the metadata that ct_tree_measure() reads, leaving out the defaults. */
void ct_builder_set_measure(ct_builder *builder, const ct_measure *measure);

#endif
