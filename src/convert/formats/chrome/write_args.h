/* Writing a node's args as the trace that it came from had them. */
#ifndef CT_FORMATS_CHROME_WRITE_ARGS_H
#define CT_FORMATS_CHROME_WRITE_ARGS_H

#include "convert/export/exporter.h"
#include "convert/export/spellings.h"

/* What a node's args say about its event. */
typedef struct ct_event_traits {
    char phase; /* or NUL */
    bool has_id;
    bool has_scope; /* as an instant */
    bool is_counter;
    bool has_length;
    uint64_t length;
    bool has_link;
    uint64_t link;
} ct_event_traits;

typedef struct ct_chrome_args {
    const ct_exporter *exporter;
    int exponent; /* turns a stored number into microseconds */
    const ct_tree *head;
    ct_heap *heap;
    ct_spellings json;
    ct_string_table json_keys; /* see CT_KEY_JSON_PREFIX */
    uint8_t *roles;            /* for each of the head's strings, as a key */
    bool has_special_keys;
} ct_chrome_args;

/* Whatever it returns, ct_chrome_args_close() must follow. After this any thread may use them. */
ct_status ct_chrome_args_open(ct_chrome_args *args, const ct_exporter *exporter, int exponent);
void ct_chrome_args_close(ct_chrome_args *args);

ct_event_traits ct_traits_of_node(const ct_chrome_args *args, const ct_node *node);

/* Writes the keys that were kept for viewers, each after a comma. The end of a pair has only those
 * that say which pair it is. */
void ct_write_extras(const ct_chrome_args *args, ct_writer *out, const ct_node *node, bool is_end);

/* Writes the key "args" after a comma, if there are any. */
void ct_write_chrome_args(const ct_chrome_args *args, ct_writer *out, const ct_node *node,
                          bool is_counter);

#endif
