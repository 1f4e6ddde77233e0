/* calltree: load, save, read and build call trees in the DFTCGRP2 format.
 *
 * A tree holds threads, a thread holds nodes, and a node is one call.
 *
 * These rules hold for every function, unless its comment says otherwise:
 *   Ownership  Arguments are borrowed for the call only. What is read from a tree (threads, nodes,
 *              strings, metadata) is borrowed from it and lives until ct_tree_free().
 *   Threads    A tree never changes, so any number of threads may read or save it at once. The
 *              library has no global state.
 *   Failure    A function that returns a ct_status fills in `*error`, sets its result to NULL and
 *              leaks nothing. The others cannot fail. Nothing prints, exits or aborts.
 *   Options    `options` and `error` may be NULL. A zeroed field means its default; structs grow
 *              at the end, so start from {0}. */
#ifndef CALLTREE_CALLTREE_H
#define CALLTREE_CALLTREE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#ifdef __cplusplus
extern "C" {
#endif

#define CT_VERSION_MAJOR 1
#define CT_VERSION_MINOR 2
#define CT_VERSION_PATCH 0

/* The version of the library that is linked, such as "1.2.0". The text is static. */
const char *ct_version(void);

/* ---- Errors and memory ----------------------------------------------------------------------- */

typedef enum ct_status {
    CT_OK = 0,
    CT_ERR_ARGUMENT,  /* the caller asked for something that cannot be done */
    CT_ERR_MEMORY,    /* the allocator refused */
    CT_ERR_IO,        /* the system refused; see `system_error` */
    CT_ERR_FORMAT,    /* the input is something else */
    CT_ERR_VERSION,   /* the input is a version that this release does not know */
    CT_ERR_TRUNCATED, /* the input is empty or cut short */
    CT_ERR_CORRUPT,   /* the input is damaged */
    CT_ERR_LIMIT,     /* a limit was reached; the message names it */
    CT_ERR_LINKS,     /* ct_verify() found that the nodes do not form trees */
    CT_ERR_CANCELLED  /* a callback asked to stop */
} ct_status;

typedef struct ct_error {
    ct_status status;
    int system_error;  /* errno, or 0 */
    uint64_t offset;   /* the byte at fault, or 0; for a cut input, the first byte missing */
    char message[512]; /* one sentence of UTF-8 with no control characters */
} ct_error;

/* Hears of each problem that did not end the work. `problem` lasts for the call. Calls never
 * overlap. */
typedef struct ct_listener {
    void (*report)(void *context, const ct_error *problem);
    void *context;
} ct_listener;

/* `resize` works like realloc(): a NULL `block` allocates, and returning NULL refuses and leaves
 * the block as it was. A `new_size` of 0 frees. Every thread that uses an object may call the
 * object's allocator, and `context` must outlive the object. */
typedef struct ct_allocator {
    void *(*resize)(void *context, void *block, size_t old_size, size_t new_size);
    void *context;
} ct_allocator;

/* ---- Values ---------------------------------------------------------------------------------- */

/* Any bytes, NUL included. Strings that the library hands out also have a NUL after the last. */
typedef struct ct_string {
    const char *data;
    size_t size;
} ct_string;

typedef enum ct_type {
    CT_STRING = 0,
    CT_U64 = 1,
    CT_I64 = 2,
    CT_DOUBLE = 3,
    CT_BOOL = 4
} ct_type;

typedef struct ct_value {
    ct_type type;
    union {
        ct_string string;
        uint64_t u64;
        int64_t i64;
        double f64;
        bool boolean;
    } as;
} ct_value;

/* One of a node's args, or one entry of metadata. Keys may repeat. */
typedef struct ct_arg {
    ct_string key;
    ct_value value;
} ct_arg;

#ifdef __GNUC__ /* or -finstrument-functions would record it among a program's calls */
static inline ct_string ct_str(const char *text) __attribute__((no_instrument_function));
#endif

/* Borrows a C string; NULL gives the empty string. */
static inline ct_string ct_str(const char *text)
{
    ct_string string = {text != NULL ? text : "", text != NULL ? strlen(text) : 0};
    return string;
}

/* Make a value of each type. A string value borrows its bytes. */
ct_value ct_string_value(ct_string string);
ct_value ct_u64_value(uint64_t number);
ct_value ct_i64_value(int64_t number);
ct_value ct_double_value(double number);
ct_value ct_bool_value(bool truth);

/* ---- Loading and saving ---------------------------------------------------------------------- */

typedef struct ct_tree ct_tree;

typedef struct ct_load_options {
    const ct_allocator *allocator; /* copied; default: malloc, and huge pages for large blocks */
    size_t max_memory;             /* default: half the machine's or cgroup's; SIZE_MAX: no limit */
    ct_listener warnings;          /* hears what was skipped or repaired */
    unsigned threads;              /* the most threads to read with; default: the caller's only */
    bool borrow;  /* ct_load_memory(): use the bytes in place; keep them until the tree is freed */
    bool map;     /* ct_load(): map a plain file; it must not change until the tree is freed */
    bool salvage; /* accept an input that is cut short, and keep every whole node */
} ct_load_options;

typedef enum ct_encoding {
    CT_ENCODING_AUTO = 0, /* gzip for a path that ends in .gz, packed for .ctz, else plain */
    CT_ENCODING_PLAIN,    /* DFTCGRP2 */
    CT_ENCODING_GZIP,     /* DFTCGRP2, gzipped */
    CT_ENCODING_PACKED    /* calltree's own compact form, which unpacks to the same DFTCGRP2 */
} ct_encoding;

typedef struct ct_save_options {
    ct_encoding encoding;
    int level;        /* of compression, from 1 (fastest) to 9 (smallest) */
    unsigned threads; /* the most threads to compress with; default: the caller's only */
    bool sync;        /* return only once the file and its name are on the disk */
    bool no_sync;     /* ct_builder_save(): do not wait for the disk before removing a journal */
} ct_save_options;

/* The result of ct_save_memory(). */
typedef struct ct_bytes {
    void *data;
    size_t size;
    ct_allocator allocator; /* private */
} ct_bytes;

/* Load a tree in any encoding, or a builder's journal, from a file, a pipe or memory, and check
 * every byte. The caller owns `*tree`. Bad input gives CT_ERR_FORMAT, CT_ERR_VERSION,
 * CT_ERR_TRUNCATED or CT_ERR_CORRUPT; the other failures are CT_ERR_IO, CT_ERR_MEMORY and
 * CT_ERR_LIMIT. */
ct_status ct_load(const char *path, const ct_load_options *options, ct_tree **tree,
                  ct_error *error);
ct_status ct_load_memory(const void *bytes, size_t size, const ct_load_options *options,
                         ct_tree **tree, ct_error *error);

/* Replaces `path` atomically: whatever happens, it holds the old file or the new one, whole. A
 * symbolic link is followed and kept; a pipe, a device or /dev/stdout is written directly. Fails
 * with CT_ERR_IO or CT_ERR_MEMORY, or with CT_ERR_ARGUMENT for an extension such as .json, which is
 * for ct_export(). */
ct_status ct_save(const ct_tree *tree, const char *path, const ct_save_options *options,
                  ct_error *error);

/* Saves to a block from the tree's allocator. The caller owns `*bytes`, which may outlive the
 * tree. Fails with CT_ERR_MEMORY, and `*bytes` is then empty. */
ct_status ct_save_memory(const ct_tree *tree, const ct_save_options *options, ct_bytes *bytes,
                         ct_error *error);

/* Free an object that no thread uses any longer. Both accept NULL. */
void ct_tree_free(ct_tree *tree);
void ct_bytes_free(ct_bytes *bytes);

/* ---- Reading --------------------------------------------------------------------------------- */

typedef struct ct_thread ct_thread;

/* Names a thread, which the format calls a process. `host` is the format's node_id. */
typedef struct ct_thread_key {
    uint32_t pid;
    uint32_t tid;
    uint32_t host;
} ct_thread_key;

/* A list of node ids inside a tree; read it with ct_id_at(). */
typedef struct ct_ids {
    size_t count;
    const unsigned char *encoded; /* private */
} ct_ids;

/* A node's flags. They are stored as an arg, a CT_U64 named "ct.flags". */
enum {
    CT_UNFINISHED = 1, /* the call never ended */
    CT_MARK = 2,       /* not a call: an instant, a counter or the like, of duration 0 */
    CT_SUMMARY = 4,    /* the call repeats time that is counted elsewhere */
    CT_ENCLOSING = 8   /* a selection kept the call only for its callees; it has no self time */
};

/* A view of one node, which may be copied freely. Times are in the tree's unit. */
typedef struct ct_node {
    uint64_t id;
    ct_string name;
    ct_string category;
    uint64_t start;
    uint64_t duration;
    uint64_t parent_id; /* 0 for a root, but 0 is an id too: the list of roots decides */
    int32_t level;      /* as stored; ct_walk() gives the true depth */
    uint32_t flags;
    ct_ids children;
    size_t arg_count;
    size_t index; /* its position in the thread */
    const ct_thread *thread;
} ct_node;

/* Threads, in the order of the file. NULL means that there is no such thread. Every function that
 * reads a thread takes NULL for one with no nodes and no metadata, so calls may be chained. */
size_t ct_tree_thread_count(const ct_tree *tree);
const ct_thread *ct_tree_thread(const ct_tree *tree, size_t index);
const ct_thread *ct_tree_find_thread(const ct_tree *tree, ct_thread_key key);
ct_thread_key ct_thread_key_of(const ct_thread *thread);

/* Nodes, in the order of the file or by id, in constant time. False means that there is no such
 * node. Of several nodes with one id, the last is found. A builder stores each call when it ends,
 * so there node 0 is the first call to end; start from ct_thread_roots() to find `main`. */
size_t ct_thread_node_count(const ct_thread *thread);
bool ct_thread_node(const ct_thread *thread, size_t index, ct_node *node);
bool ct_thread_find_node(const ct_thread *thread, uint64_t id, ct_node *node);

/* The calls that have no caller, and all calls in the order in which they were recorded. */
ct_ids ct_thread_roots(const ct_thread *thread);
ct_ids ct_thread_sequence(const ct_thread *thread);

/* The id at `index`, or 0 past the end of the list. */
uint64_t ct_id_at(ct_ids ids, size_t index);

/* A node's args: by index, or the first with a key. Both search from the first arg. False means
 * that there is no such arg. */
bool ct_node_arg(const ct_node *node, size_t index, ct_arg *arg);
bool ct_node_find_arg(const ct_node *node, ct_string key, ct_value *value);

/* A node's args, one a call and in constant time, until it returns false:
 *     for (ct_arg_iterator args = ct_node_args(&node); ct_next_arg(&args, &arg);) { ... } */
typedef struct ct_arg_iterator {
    size_t remaining;
    const unsigned char *encoded; /* private */
    const ct_string *strings;     /* private */
} ct_arg_iterator;

ct_arg_iterator ct_node_args(const ct_node *node);
bool ct_next_arg(ct_arg_iterator *args, ct_arg *arg);

typedef enum ct_step {
    CT_CONTINUE = 0,
    CT_SKIP, /* leave out this node's descendants */
    CT_STOP  /* end the walk at once, with CT_OK */
} ct_step;

/* `enter` comes before a node's children and `leave` after them; either may be NULL. A root has
 * depth 1. The ct_node lasts for the call; copy it to keep it. */
typedef struct ct_visitor {
    ct_step (*enter)(void *context, const ct_node *node, size_t depth);
    void (*leave)(void *context, const ct_node *node, size_t depth);
    void *context;
} ct_visitor;

/* Visits each node exactly once, depth first, however deep or broken the links are: from the
 * roots, and then from any node not reached, as if it were a root. Fails with CT_ERR_MEMORY. */
ct_status ct_walk(const ct_thread *thread, const ct_visitor *visitor, ct_error *error);

/* Checks the links, which loading does not: ids and thread keys are unique, every listed id
 * exists, and each node hangs once from one root. Times are not checked. `problems`, which may be
 * NULL, hears of every fault. Fails with CT_ERR_LINKS, for the first, or CT_ERR_MEMORY. */
ct_status ct_verify(const ct_tree *tree, const ct_listener *problems, ct_error *error);

/* ---- Metadata -------------------------------------------------------------------------------- */

/* Keys with a meaning. Any other key is kept as it is. */
#define CT_KEY_KIND "kind"                 /* tree, string: "trace" or "profile" */
#define CT_KEY_UNIT "unit"                 /* tree, string: "ns", "us", "samples", "bytes"... */
#define CT_KEY_SCALE "scale"               /* tree, u64 up to 18: decimal places */
#define CT_KEY_ORIGIN "origin"             /* tree, i64: the time at which `start` is 0 */
#define CT_KEY_SOURCE "source"             /* tree, string: the format that it came from */
#define CT_KEY_THREAD_NAME "thread_name"   /* thread, string */
#define CT_KEY_PROCESS_NAME "process_name" /* thread, string */
#define CT_KEY_HOST_NAME "host_name"       /* thread, string */

typedef struct ct_metadata {
    const ct_arg *entries;
    size_t count;
} ct_metadata;

/* What a tree's numbers mean. With no metadata, a tree is a trace in microseconds. */
typedef struct ct_measure {
    bool is_profile; /* a node is a call path and its duration a weight, not one timed call */
    ct_string unit;
    unsigned scale; /* a stored number counts 10^-scale units */
    int64_t origin; /* added to a start, gives the source's own time */
} ct_measure;

/* Entries are in the order in which they were added. A search gives the first, or NULL. */
ct_metadata ct_tree_metadata(const ct_tree *tree);
ct_metadata ct_thread_metadata(const ct_thread *thread);
const ct_value *ct_metadata_find(ct_metadata metadata, const char *key);
ct_measure ct_tree_measure(const ct_tree *tree);

/* ---- Building -------------------------------------------------------------------------------- */

/* A builder gathers one tree from a recorder for each thread. Recording never reports failure:
 * the first error stops that recorder, and ct_builder_finish() reports it. A recorder is used by
 * one thread at a time, and for one way in: enter and leave, whole nodes, or those of record.h.
 * Every function accepts a NULL builder or recorder, and then does nothing. */
typedef struct ct_builder ct_builder;
typedef struct ct_recorder ct_recorder;

/* An interned string, good on every recorder of its builder; on another's it is CT_ERR_ARGUMENT.
 * The number means nothing and differs from run to run, but 0 is always the empty string. */
typedef uint32_t ct_name;

typedef struct ct_builder_options {
    const ct_allocator *allocator; /* as in ct_load_options; the tree inherits it */
    size_t max_memory;             /* as in ct_load_options */
} ct_builder_options;

/* The caller owns `*builder`. Fails with CT_ERR_MEMORY or CT_ERR_LIMIT. */
ct_status ct_builder_new(const ct_builder_options *options, ct_builder **builder, ct_error *error);

/* Frees the builder and its recorders, which must be idle. A finished tree lives on. */
void ct_builder_free(ct_builder *builder);

/* The recorder for a key, made on first use and owned by the builder. Any thread may call it. NULL
 * means that memory ran out, that the builder has finished, or that the call came from inside it.
 */
ct_recorder *ct_builder_recorder(ct_builder *builder, ct_thread_key key);

/* Append an entry to the metadata of the tree (from any thread) or of a recorder's thread. A name
 * for the thread, its process or its host replaces the one before. A second, different kind, unit,
 * scale or origin is CT_ERR_ARGUMENT, and so is a unit on a recorder. */
void ct_builder_add_metadata(ct_builder *builder, const char *key, ct_value value);
void ct_recorder_add_metadata(ct_recorder *recorder, const char *key, ct_value value);

/* Copies `text` into the tree's strings. Takes no lock if this recorder has seen it before. */
ct_name ct_intern(ct_recorder *recorder, ct_string text);

/* Begin a call, give the innermost open call an arg, and end it. Ids, levels and links are
 * assigned. A time before the recorder's latest counts as the latest, and a leave or an arg with
 * no open call is ignored; the thread's metadata counts such times and leaves. */
void ct_enter(ct_recorder *recorder, ct_name name, ct_name category, uint64_t time);
void ct_add_arg(ct_recorder *recorder, ct_name key, ct_value value);
void ct_leave(ct_recorder *recorder, uint64_t time);

typedef struct ct_node_fields {
    uint64_t id;
    ct_string name;
    ct_string category;
    uint64_t start;
    uint64_t duration;
    uint64_t parent_id;
    int32_t level;
    const uint64_t *children;
    size_t child_count;
    const ct_arg *args;
    size_t arg_count;
} ct_node_fields;

/* Adds a whole node, with every field as given. The roots are the nodes whose parent_id is 0 and
 * the sequence is the order of adding, unless ct_set_lists() follows the last node. */
void ct_add_node(ct_recorder *recorder, const ct_node_fields *node);
void ct_set_lists(ct_recorder *recorder, const uint64_t *roots, size_t root_count,
                  const uint64_t *sequence, size_t sequence_count);

/* Stops the recorders and turns the recording into a tree, which the caller owns. Other threads
 * may go on calling their recorders, to no effect, until ct_builder_free(); every call that had
 * ended is kept. Calls still open end at `end_time`, or if that is 0 at the latest time recorded,
 * as CT_UNFINISHED. Threads are sorted by key, and those with no nodes are left out.
 *
 * Fails with the first error met while recording (CT_ERR_MEMORY, CT_ERR_LIMIT, CT_ERR_ARGUMENT)
 * or while finishing. A failure loses nothing and is reported once: call again for a tree of
 * all that was recorded. */
ct_status ct_builder_finish(ct_builder *builder, uint64_t end_time, ct_tree **tree,
                            ct_error *error);

#ifdef __cplusplus
}
#endif

#endif
