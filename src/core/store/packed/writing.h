/* What the files that write a packed file share. packed.h has the way through them. */
#ifndef CT_CORE_STORE_PACKED_WRITING_H
#define CT_CORE_STORE_PACKED_WRITING_H

#include "core/base/buffer.h"
#include "core/base/map.h"
#include "core/format/node.h"
#include "core/format/tree.h"
#include "core/store/packed/frame.h"
#include "core/store/packed/layout.h"

/* ---- Spines: spine.c ------------------------------------------------------------------------- */

/* Follows a long thread as its records pass, and gathers its spine: the calls that span the end of
 * a block, without their lists of children. Among them stand *stand-ins*: leaves that each add up
 * the other children that one such call has in one block. A thread that is not in the builder's
 * order, or that is too deep to gain from cuts, has no spine. */

/* A stand-in's id is this, plus the number of its block within the thread. */
#define CT_FIRST_STAND_IN ((uint64_t)1 << 32)

/* A list of ids, in constant space. */
typedef struct ct_id_counts {
    uint64_t count;
    uint64_t hash;
} ct_id_counts;

/* Start with heaps for the buffers. A refusal by the heap sticks. */
typedef struct ct_open_calls {
    ct_buffer section; /* the result, laid out as a thread */
    ct_buffer open;    /* the calls that have begun, beneath an entry for the roots */
    bool is_wanted;    /* false once the thread has proved unfit */
    bool was_refused;

    uint32_t node_count; /* of the thread */
    uint32_t kept_count; /* in the section */
    uint64_t highest_id;
    size_t depth;       /* the open calls down to here belong to the spine */
    uint64_t allowance; /* for repeating them in cuts */
    uint64_t block_number;
    ct_id_counts listed;
    uint64_t seed;
} ct_open_calls;

void ct_open_calls_begin(ct_open_calls *spine, uint32_t node_count);

/* Takes the children of a record that is being sliced, or the roots, or some of either. */
void ct_open_calls_list(ct_open_calls *spine, ct_ids ids);

/* These take what ends in `block`: whole records, or one record whose children ct_open_calls_list()
 * has taken, and whose own list is empty. They and ct_open_calls_end_block() widen the block's
 * times to cover its stand-ins. */
void ct_open_calls_add_records(ct_open_calls *spine, ct_range records, ct_packed_frame *block);
void ct_open_calls_add_sliced(ct_open_calls *spine, ct_range record, ct_packed_frame *block);
void ct_open_calls_end_block(ct_open_calls *spine, ct_packed_frame *block);

/* Follows the roots and the thread's last block. Returns whether the section is to be stored. */
bool ct_open_calls_end(ct_open_calls *spine);

/* ---- Cutting: cutter.c ----------------------------------------------------------------------- */

/* Cuts a plain file into frames as its bytes go by.
 *
 * The head has blocks of its own. Any other block holds whole threads, or else a stretch of one
 * thread that no block could hold. A string, record or list is sliced only for the same reason. */

/* What a block is made of. Each of the first four is a run. */
typedef enum ct_element_kind {
    CT_ELEMENT_BYTES,
    CT_ELEMENT_STRINGS,
    CT_ELEMENT_RECORDS,
    CT_ELEMENT_IDS,
    CT_ELEMENT_THREAD_HEAD,
    CT_ELEMENT_ROOTS,
    CT_ELEMENT_SEQUENCE
} ct_element_kind;

typedef struct ct_element {
    ct_element_kind kind;
    uint32_t size;
} ct_element;

/* A frame that has yet to be encoded and compressed. */
typedef struct ct_draft {
    ct_packed_frame frame;
    const uint8_t *plain; /* of a block */
    size_t first;         /* a block's elements, or another frame's bytes among the tables */
    size_t end;
} ct_draft;

/* What a string means as the key of an arg. All but the first begin with CT_ARG_PREFIX. */
typedef enum ct_key_role {
    CT_ROLE_NONE = 0,
    CT_ROLE_OURS,
    CT_ROLE_COUNT,
    CT_ROLE_FLAGS,
    CT_ROLE_LENGTH
} ct_key_role;

/* How far the file has been cut. A thread that does not fit is undone by going back to a copy. */
typedef struct ct_cut_place {
    int expected;
    uint64_t bytes_left; /* of what is being sliced, which comes first */
    uint32_t ids_left;
    uint32_t strings_left;
    uint32_t threads_left;
    uint32_t nodes_left;
    uint32_t args_left;
    ct_draft block;
    ct_packed_frame calls; /* the label for the part's threads */
    ct_thread_key last_key;
    uint64_t thread_size; /* so far */
    size_t threads_size;  /* of their table */
} ct_cut_place;

/* The frames of one or more cuts. */
typedef struct ct_drafts {
    ct_buffer frames;   /* of ct_draft */
    ct_buffer elements; /* of ct_element */
    ct_buffer tables;
} ct_drafts;

typedef struct ct_cutter {
    ct_drafts *drafts; /* the caller's, to which each cut adds */
    ct_buffer roles;   /* a ct_key_role in a byte for each string */
    bool is_done;      /* the file has ended, and has all its drafts */
    bool was_refused;  /* by the heap */

    ct_cut_place place;
    ct_cut_place thread_start;
    ct_buffer threads; /* their table */
    ct_buffer sliced;  /* the record that is being sliced, without its children */
    bool has_sliced_children;
    ct_open_calls spine;
} ct_cutter;

enum {
    CT_LEAST_BLOCK_SIZE = CT_NODE_HEAD_SIZE
};

void ct_cutter_init(ct_cutter *cutter, ct_heap *heap);
void ct_cutter_free(ct_cutter *cutter);

/* Drafts a block of the first of the bytes, and any frames that follow from it. `plain` is as large
 * as a block may be, or the rest of the file. Returns the size of the block, which is 0 only if the
 * heap refused or the file is not sound. */
size_t ct_cut_block(ct_cutter *cutter, ct_range plain);

/* ---- Fields: fields.c ------------------------------------------------------------------------ */

/* Decides which of a block's fields get a column of their own.
 *
 * A field is something like "the arg `offset` of calls named `read`". If it is rare, or follows
 * its neighbours more closely than its own past, it joins a wider one: "the arg `offset`". The
 * format leaves all of this to the writer. */

/* A refusal by the heap sticks. */
typedef struct ct_fields {
    ct_buffer fields;
    ct_map by_role;
    const uint8_t *roles; /* of the strings: the args of keys with none go apart */
    bool was_refused;
} ct_fields;

/* The values of one column, in memory that has room for them all. */
typedef struct ct_column_values {
    uint64_t *first;
    uint64_t *end;
    bool is_apart;
} ct_column_values;

typedef struct ct_columns {
    ct_buffer columns; /* of ct_column_values; the fixed ones come first, and have no room */
    ct_buffer values;  /* of uint64_t */
} ct_columns;

void ct_fields_init(ct_fields *fields, ct_heap *heap);
void ct_fields_free(ct_fields *fields);

/* Begins a block. */
void ct_fields_reset(ct_fields *fields, const uint8_t *roles);

/* These find or add a field. The times of a name are one field, which stands for a shape's three
 * columns: step, start and end. */
uint32_t ct_time_field(ct_fields *fields, uint32_t name);
uint32_t ct_arg_field(ct_fields *fields, uint32_t name, ct_raw_arg arg);

/* Says how many more values a field has, and shows it one of a sample of an arg's values. */
void ct_count_values(ct_fields *fields, uint32_t field, uint32_t count);
void ct_sample_value(ct_fields *fields, uint32_t field, uint64_t value);

/* Makes the block's columns, all empty. False means that the heap refused, now or earlier. */
bool ct_make_columns(ct_fields *fields, ct_columns *columns);

/* Where ct_make_columns() put a field; for times, the first of the three. */
uint32_t ct_field_column(const ct_fields *fields, uint32_t field);

/* ---- Shapes: shapes.c ------------------------------------------------------------------------ */

/* The shapes of a block's records, for the writer. Records have one shape if they agree in name,
 * category and the keys and types of their args. This is the first of the writer's two passes over
 * a block. It tells how many values each column will have, so the second puts them in place. */

enum {
    CT_RECENT_SHAPES = 4096
};

/* In both of these, `place` is a field until the columns are made, and then a column. */
typedef struct ct_arg_slot {
    uint32_t key;
    uint8_t type;
    uint8_t size; /* in a record */
    uint32_t place;
} ct_arg_slot;

typedef struct ct_record_shape {
    uint64_t name_and_category;
    uint32_t first_slot;
    uint32_t arg_count;
    uint32_t record_count;
    uint32_t place; /* of its times */
} ct_record_shape;

typedef struct ct_shapes {
    ct_buffer shapes;  /* of ct_record_shape */
    ct_buffer slots;   /* of ct_arg_slot */
    ct_buffer numbers; /* of uint16_t: the shape of each record */
    ct_fields fields;
    ct_map by_hash;
    uint16_t recent[CT_RECENT_SHAPES]; /* guesses, by name and count of args */
} ct_shapes;

void ct_shapes_init(ct_shapes *shapes, ct_heap *heap);
void ct_shapes_free(ct_shapes *shapes);

/* Begins a block. `roles` has a ct_key_role for each string. */
void ct_shapes_reset(ct_shapes *shapes, const uint8_t *roles);

/* Finds or adds the shape of each record. These three return false if the heap refused. */
bool ct_find_shapes(ct_shapes *shapes, ct_range records);

/* Follows the block's last records. Makes the columns, and gives the shapes their places there. */
bool ct_place_shapes(ct_shapes *shapes, ct_columns *columns);

/* Appends the table of shapes, once they have been placed. */
bool ct_write_shapes(const ct_shapes *shapes, ct_buffer *table);

/* ---- Coding: coding.c ------------------------------------------------------------------------ */

/* Turning one column's values into bytes. */

typedef struct ct_column_entry {
    ct_coding coding;
    uint64_t factor;
    size_t size;
    bool is_apart;
} ct_column_entry;

/* Appends the values to `data`, in the coding that promises to deflate best, and overwrites them.
 * Both of these return false if the heap refused. */
bool ct_write_column(uint64_t *values, size_t count, ct_buffer *data, ct_column_entry *entry);

bool ct_write_column_table(const ct_column_entry *entries, size_t count, ct_buffer *table);

/* ---- Encoding: encode.c ---------------------------------------------------------------------- */

/* Turns a block of a plain file into items, shapes, values and text. */

/* One thread's, used for block after block. */
typedef struct ct_block_encoder {
    /* The results. */
    ct_shapes shapes;
    ct_columns columns;
    ct_buffer text;

    ct_buffer fixed[CT_FIXED_COLUMN_COUNT]; /* of uint64_t: the values of those columns */
    const uint16_t *next_shape;             /* among the shapes' numbers */
    ct_nesting nesting;
    bool was_refused;
} ct_block_encoder;

void ct_block_encoder_init(ct_block_encoder *encoder, ct_heap *heap);
void ct_block_encoder_free(ct_block_encoder *encoder);

/* `roles` has a ct_key_role for each string. False means that the heap refused. */
bool ct_encode_block(ct_block_encoder *encoder, const ct_drafts *drafts, const ct_draft *block,
                     const uint8_t *roles);

#endif
