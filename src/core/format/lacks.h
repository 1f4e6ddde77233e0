/* A *lack* is a way in which a tree is not the whole run that was recorded: say the trace was cut
 * short, or the user filtered it. Code that leaves something out adds an entry to the tree's
 * metadata, such as lacks.selected = "selected with --depth 3". The key gives the kind of loss,
 * and the text gives the reason. Merging and storing carry it like any other entry, and
 * ct_tree_lack() reads it.
 *
 * A *flight recorder* is a recording of fixed size that overwrites its oldest calls. */
#ifndef CT_CORE_FORMAT_LACKS_H
#define CT_CORE_FORMAT_LACKS_H

#include "core/format/tree.h"

#include <calltree/analyze.h>

/* The worst come first. */
typedef enum ct_lack_kind {
    CT_LACKS_CUT,      /* the trace that it was imported from was cut short */
    CT_LACKS_STOPPED,  /* a recorder stopped early */
    CT_LACKS_PROCESS,  /* a process could not record */
    CT_LACKS_SALVAGED, /* it is what could be read of a damaged file */
    CT_LACKS_DROPPED,  /* has no entry of its own, since the threads count their CT_KEY_DROPPED */
    CT_LACKS_OLDER,    /* a flight recorder overwrote its older calls */
    CT_LACKS_PAUSED,   /* the program paused the profiler */
    CT_LACKS_FILTERED, /* calls were left out while recording, as the user asked */
    CT_LACKS_SELECTED, /* calls were left out afterwards, as the user asked */
    CT_LACK_KIND_COUNT
} ct_lack_kind;

/* The reason for CT_LACKS_OLDER. */
#define CT_OVERWRITTEN "the flight recorder overwrote its older calls"

/* Whether the tree has the string CT_ARG_EARLIER. The flight recorder of version 1.1.0 wrote no
 * entry, so in its trees that arg is the only sign that it overwrote calls. */
bool ct_has_earlier_times(const ct_tree *tree);

/* The entry to add to a builder or a ct_metadata_group. It borrows `reason`, which is a clause
 * that follows "Not the whole run: ", such as "selected with --depth 3". */
ct_arg ct_lack_entry(ct_lack_kind kind, const char *reason);

/* Whether a metadata entry describes a lack. Exports keep these entries, so that a filtered tree
 * is still known as such when it is imported again. */
bool ct_is_lack_entry(const ct_arg *entry);

/* Adds that entry to a whole tree, which no other thread may be using yet. After a failure the
 * tree can only be freed. */
ct_status ct_tree_add_lack(ct_tree *tree, ct_lack_kind kind, const char *reason, ct_error *error);

/* Fails with CT_ERR_TRUNCATED, and gives the reason, if the tree has a lack of the level `least`
 * or worse. The tree may also be one that holds only some of a file's threads. */
ct_status ct_refuse_lacks(const ct_tree *tree, ct_lack_level least, ct_error *error);

#endif
