/* The args and metadata that have a meaning, beyond those in the public headers.
 * docs/reference/keys.md lists them all.
 *
 * A *mark* is a node of no duration that is not a call, such as an instant or a counter's value. A
 * *selection* is the calls that options such as --name keep. A *flight recorder* keeps only the
 * latest calls of a run. The keys that begin with "table." hold settings for printing a profile as
 * a table. */
#ifndef CT_CORE_FORMAT_KEYS_H
#define CT_CORE_FORMAT_KEYS_H

#include "core/base/value.h"
#include "core/format/node.h"

#include <calltree/analyze.h>

/* Of a tree. */
#define CT_KEY_ARG_UNIT_PREFIX "unit."
#define CT_KEY_MATCHES_ONLY "matches_only"   /* bool: a selection left out the callees */
#define CT_KEY_PROCESS_COUNT "process_count" /* u64: before a selection left some out */
#define CT_KEY_TABLE_PREFIX "table."
#define CT_KEY_TABLE_READY "table.ready"
#define CT_KEY_TABLE_THREAD_COUNT "table.thread_count"
#define CT_KEY_TABLE_DESCRIPTION "table.description"
#define CT_KEY_TABLE_METRIC "table.metric"
#define CT_KEY_TABLE_UNIT "table.unit"
#define CT_KEY_TABLE_UNIT_SIZE "table.unit_size"
#define CT_KEY_TABLE_OMIT "table.omit"
#define CT_KEY_TABLE_PRECISION "table.precision"
#define CT_KEY_TABLE_WIDTH "table.width"

/* Of a thread. */
#define CT_KEY_ORIGINAL_TID "original_tid"
#define CT_KEY_PROCESS_IDENTITY "process_identity" /* u64: the same in all files of a process */
#define CT_KEY_PROCESS_INDEX "process_index"       /* u64: its process's position among those */
#define CT_KEY_STOPPED "stopped"                   /* bool: its recorder failed */
#define CT_KEY_TABLE_RANK "table.rank"
#define CT_KEY_TABLE_THREAD "table.thread"

/* Of a node. All begin with the prefix, as does CT_ARG_FLAGS of core/format/node.h. */
#define CT_ARG_PREFIX "ct."
#define CT_ARG_LENGTH "ct.length"       /* u64: how long a mark lasted */
#define CT_ARG_COUNTER "ct.counter"     /* bool: a mark's other args are a counter's series */
#define CT_ARG_LINK_FROM "ct.link_from" /* u64: a mark in the call that link N leaves */
#define CT_ARG_LINK_TO "ct.link_to"     /* u64: and in the one that it reaches */
#define CT_ARG_EARLIER "ct.earlier"     /* u64: its time before a flight recorder's window */
#define CT_ARG_HASH "ct.hash"
#define CT_ARG_VALUE_PREFIX "ct.value."

/* The name of a mark whose length is the time that its thread spent off the CPU. */
#define CT_CONTEXT_SWITCH "context switch"

/* The args that change how a node counts. A tree notes which of its strings name one. */
typedef enum ct_key_kind {
    CT_OTHER_KEY = 0,
    CT_FLAGS_KEY,
    CT_COUNT_KEY,
    CT_UNFINISHED_KEY,
    CT_THREAD_KEY,
    CT_LENGTH_KEY, /* this and the next five count in the tree's unit */
    CT_SELF_KEY,
    CT_MIN_KEY,
    CT_MAX_KEY,
    CT_WHOLE_KEY,
    CT_UNSELECTED_KEY,
    CT_VARIANCE_KEY, /* it counts in the square of that unit */
    CT_METRIC_KEY    /* any that begins with CT_ARG_VALUE_PREFIX */
} ct_key_kind;

ct_key_kind ct_kind_of_key(ct_string key);

/* These leave `*value` alone, and give false, if the entry is absent or of another type. */
bool ct_find_u64_arg(const ct_node *node, const char *key, uint64_t *value);
bool ct_find_u64_entry(ct_metadata metadata, const char *key, uint64_t *value);
bool ct_find_text_entry(ct_metadata metadata, const char *key, ct_string *value);

/* A u64, an i64 or a double as a double. False for other types. */
bool ct_value_as_real(const ct_value *value, double *real);

/* The unit that the tree's metadata gives an arg, or else the arg's key. */
ct_string ct_unit_of_arg(const ct_tree *tree, const char *key);

/* A profile usually has one node for each call path. This says whether the thread's metadata
 * declares that each of its nodes is a single call instead, as in a trace. */
bool ct_has_single_calls(const ct_thread *thread);

/* Whether the arg with this key holds a duration in the tree's unit, and so must be converted when
 * the unit changes. */
bool ct_is_in_tree_unit(ct_string key);

/* Whether a metadata key is one of those that ct_tree_measure() reads. */
bool ct_is_measure_key(ct_string key);

#endif
