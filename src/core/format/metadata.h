/* Metadata is a list of *entries*, each a key and a value, for the tree and for each thread. A
 * *group* is all the entries of one such *owner*. DFTCGRP2 has no place for metadata, so all
 * groups are encoded as one string, the *metadata string*, which is the last in the string table:
 *
 *     prefix, u32 version, groups to the end
 *     group: u32 owner (0 for the tree, else a thread's position plus one), u32 count, entries
 *     entry: key, u8 type, payload
 *     A key or a string payload is a u32 size, the bytes and a NUL; any other payload is a u64. */
#ifndef CT_CORE_FORMAT_METADATA_H
#define CT_CORE_FORMAT_METADATA_H

#include "core/format/tree.h"

enum {
    CT_TREE_OWNER = 0,
    CT_LARGEST_SCALE = 18
};

/* One owner's entries, already encoded. Start with {.entries.heap = heap}. */
typedef struct ct_metadata_group {
    ct_buffer entries;
    uint32_t count;
    bool matters; /* it says more than that the tree is a trace in microseconds */
} ct_metadata_group;

/* Appends a copy of `entry`. It fails with CT_ERR_ARGUMENT for an invalid value. With
 * `is_for_tree`, it also refuses an impossible kind, unit, scale or origin, such as scale = "x". */
ct_status ct_metadata_group_add(ct_metadata_group *group, bool is_for_tree, ct_arg entry,
                                ct_error *error);

/* The value of the first entry with this key, which lasts until the group changes. */
bool ct_metadata_group_find(const ct_metadata_group *group, ct_string key, ct_value *value);

/* Adds an entry to a group, in place of an earlier one with its key. */
ct_status ct_metadata_group_set(ct_metadata_group *group, ct_arg entry, ct_error *error);

/* Appends a group to the metadata string in `encoded`, unless the group's `matters` is false. The
 * buffer starts empty, and gets its prefix with the first group. Call this in rising order of
 * `owner`. False means that the heap is out of memory. */
bool ct_write_metadata_group(ct_buffer *encoded, uint32_t owner, const ct_metadata_group *group);

/* Fills an empty buffer with the metadata string for a tree and its first `thread_count`
 * threads. `extra`, unless NULL, follows the tree's own entries. */
ct_status ct_encode_metadata(ct_buffer *encoded, const ct_tree *tree, const ct_arg *extra,
                             uint32_t thread_count, ct_error *error);

/* Reads the kind, unit, scale and origin from a tree's entries, with defaults for any absent. */
ct_measure ct_measure_in(ct_metadata metadata);

bool ct_looks_like_metadata(ct_string string);

/* Whether a metadata string, which may be empty, leaves the unit and the scale at their defaults.
 */
bool ct_metadata_means_microseconds(ct_string encoded);

/* A metadata string with no groups. */
ct_string ct_empty_metadata(void);

/* Shortens a metadata string to the groups of the tree and of its first `thread_count` threads.
 * Damage is left in, so that ct_read_metadata() can report it. */
ct_string ct_metadata_of_first_threads(ct_string encoded, uint32_t thread_count);

/* Reads one of a group's entries, whose texts stay in the cursor's bytes. False if malformed. */
bool ct_read_metadata_entry(ct_cursor *cursor, ct_arg *entry);

/* Decodes the metadata string, which is `tree->strings[tree->string_count]`, and gives the tree
 * and its threads their entries. */
ct_status ct_read_metadata(ct_tree *tree, ct_error *error);

#endif
