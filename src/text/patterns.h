/* POSIX extended regular expressions, in the "C" locale. They see a text up to any NUL in it. The C
 * library takes their memory from malloc(), and lets one thread at a time match each. */
#ifndef CT_TEXT_PATTERNS_H
#define CT_TEXT_PATTERNS_H

#include "core/base/buffer.h"

typedef struct ct_patterns {
    ct_heap *heap;
    struct ct_pattern *items;
    size_t count;
    size_t capacity;
} ct_patterns;

/* Each text is a REGEX, or if `are_renames` a REGEX=TEXT, and must outlive the patterns. Fails with
 * CT_ERR_ARGUMENT or CT_ERR_MEMORY. Free them either way. */
ct_status ct_compile_patterns(ct_patterns *patterns, const char *const *texts, size_t count,
                              bool are_renames, ct_heap *heap, ct_error *error);

/* Accepts zeroed ones. */
void ct_free_patterns(ct_patterns *patterns);

bool ct_any_matches(const ct_patterns *patterns, ct_string text);

/* Applies each rename in turn to every match in `*text`, which holds a name and its NUL. False
 * means that the buffer's heap is out of memory. */
bool ct_rename(const ct_patterns *renames, ct_buffer *text);

#endif
