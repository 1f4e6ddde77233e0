/* A *lack* is a way in which a tree is not the whole run that was recorded: say the trace was cut
 * short, or the user filtered it. Code that leaves calls out adds an entry to the tree's metadata,
 * such as
 *
 *     lacks.selected = "selected with --depth 3"
 *
 * The key gives the kind of loss, and the text the reason. Reports show these entries in their
 * heading, and checks such as --strict fail on the worse kinds.
 *
 * Two kinds are also found without such an entry. Dropped calls are counted in each thread's
 * metadata. And a flight recorder, which keeps only the latest calls, may have left just the arg
 * CT_ARG_EARLIER to show that it overwrote some. */
#include "core/format/lacks.h"

#include "core/base/error.h"
#include "core/format/keys.h"
#include "core/format/metadata.h"
#include "core/format/parse.h"

#include <calltree/record.h>
#include <inttypes.h>
#include <stdio.h>

#define LACK_KEY_PREFIX "lacks."

enum {
    LONGEST_REASON = 400 /* leaves room in a ct_lack for the count of further reasons */
};

static const struct {
    const char *key;
    ct_lack_level level;
} lack_kinds[CT_LACK_KIND_COUNT] = {
    [CT_LACKS_CUT] = {"lacks.cut", CT_LACK_FAULT},
    [CT_LACKS_STOPPED] = {"lacks.stopped", CT_LACK_FAULT},
    [CT_LACKS_PROCESS] = {"lacks.process", CT_LACK_FAULT},
    [CT_LACKS_SALVAGED] = {"lacks.salvaged", CT_LACK_SALVAGED},
    [CT_LACKS_DROPPED] = {"lacks.dropped", CT_LACK_MINOR},
    [CT_LACKS_OLDER] = {"lacks.older", CT_LACK_WANTED},
    [CT_LACKS_PAUSED] = {"lacks.paused", CT_LACK_WANTED},
    [CT_LACKS_FILTERED] = {"lacks.filtered", CT_LACK_WANTED},
    [CT_LACKS_SELECTED] = {"lacks.selected", CT_LACK_WANTED},
};

ct_arg ct_lack_entry(ct_lack_kind kind, const char *reason)
{
    return (ct_arg){ct_str(lack_kinds[kind].key), ct_string_value(ct_str(reason))};
}

bool ct_is_lack_entry(const ct_arg *entry)
{
    return entry->value.type == CT_STRING &&
           ct_string_starts_with(entry->key, ct_str(LACK_KEY_PREFIX));
}

ct_status ct_tree_add_lack(ct_tree *tree, ct_lack_kind kind, const char *reason, ct_error *error)
{
    ct_buffer encoded = {.heap = &tree->heap};
    ct_arg entry = ct_lack_entry(kind, reason);
    ct_status status = ct_encode_metadata(&encoded, tree, &entry, tree->thread_count, error);
    if (status == CT_OK) {
        ct_string metadata = {(const char *)encoded.data, encoded.size};
        status = ct_tree_replace_metadata(tree, metadata, error);
    }
    ct_buffer_free(&encoded);
    return status;
}

/* Whether any thread dropped calls. The reason gives their number. */
static bool count_dropped(const ct_tree *tree, ct_lack *lack)
{
    uint64_t sum = 0;
    for (size_t i = 0; i < tree->thread_count; i++) {
        uint64_t count = 0;
        ct_find_u64_entry(tree->threads[i].metadata, CT_KEY_DROPPED, &count);
        sum += count;
    }
    snprintf(lack->reason, sizeof lack->reason, "the recorder dropped %" PRIu64 " %s", sum,
             sum == 1 ? "call" : "calls");
    return sum > 0;
}

/* A merge may hold a reason for each of its inputs, so only the first is spelled out. */
static bool find_reason(ct_metadata metadata, const char *key, ct_lack *lack)
{
    ct_string first;
    if (!ct_find_text_entry(metadata, key, &first)) {
        return false;
    }
    size_t others = 0;
    ct_value same = ct_string_value(first);
    for (size_t i = 0; i < metadata.count; i++) {
        const ct_arg *entry = &metadata.entries[i];
        others += ct_string_is(entry->key, key) && !ct_value_equal(&entry->value, &same);
    }
    int size = snprintf(lack->reason, sizeof lack->reason, "%.*s",
                        (int)ct_size_min(first.size, LONGEST_REASON), first.data);
    if (others > 0) {
        snprintf(lack->reason + size, sizeof lack->reason - (size_t)size,
                 " (and %zu more of the kind)", others);
    }
    return true;
}

bool ct_has_earlier_times(const ct_tree *tree)
{
    for (size_t i = 0; i < tree->string_count; i++) {
        if (ct_string_is(tree->strings[i], CT_ARG_EARLIER)) {
            return true;
        }
    }
    return false;
}

static bool find_lack(const ct_tree *tree, size_t kind, ct_lack *lack)
{
    const char *key = lack_kinds[kind].key;
    *lack = (ct_lack){key + strlen(LACK_KEY_PREFIX), lack_kinds[kind].level, ""};
    if (kind == CT_LACKS_DROPPED) {
        return count_dropped(tree, lack);
    }
    if (kind == CT_LACKS_OLDER && ct_has_earlier_times(tree)) {
        memcpy(lack->reason, CT_OVERWRITTEN, sizeof CT_OVERWRITTEN);
        return true;
    }
    return find_reason(tree->metadata, key, lack);
}

bool ct_tree_lack(const ct_tree *tree, size_t index, ct_lack *lack)
{
    for (size_t kind = 0; kind < CT_LACK_KIND_COUNT; kind++) {
        ct_lack found;
        /* `index` counts only the kinds that the tree has, so each of those counts it down. */
        if (find_lack(tree, kind, &found) && index-- == 0) {
            *lack = found;
            return true;
        }
    }
    return false;
}

ct_status ct_refuse_lacks(const ct_tree *tree, ct_lack_level least, ct_error *error)
{
    /* The kinds are listed worst first, so the loop ends at the first that is too mild. */
    for (size_t kind = 0; kind < CT_LACK_KIND_COUNT && lack_kinds[kind].level >= least; kind++) {
        ct_lack found;
        if (find_lack(tree, kind, &found)) {
            return ct_fail(error, CT_ERR_TRUNCATED, 0, "not the whole run: %s", found.reason);
        }
    }
    return CT_OK;
}
