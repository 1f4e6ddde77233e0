/* A capture between being parsed and being recorded. Its strings point into the file. */
#ifndef CT_FORMATS_EASY_PROFILER_CAPTURE_H
#define CT_FORMATS_EASY_PROFILER_CAPTURE_H

#include "convert/import/importer.h"
#include "core/base/bytes.h"

#define CT_EASY_VERSION(major, minor) ((uint32_t)(major) << 24 | (uint32_t)(minor) << 16)

/* The first three are as a descriptor stores them. */
typedef enum ct_easy_kind {
    CT_EASY_EVENT,
    CT_EASY_BLOCK,
    CT_EASY_VALUE,
    CT_EASY_SWITCH,
    CT_EASY_KIND_COUNT
} ct_easy_kind;

typedef struct ct_easy_descriptor {
    bool is_present;
    ct_easy_kind kind;
    uint8_t status;
    int32_t line;
    uint32_t color;
    ct_string name;
    ct_string file;
    ct_name interned_name;
    ct_name interned_file;
} ct_easy_descriptor;

/* A block, an event, a value or a context switch. Links are positions in the thread's list. */
typedef struct ct_easy_record {
    uint64_t begin; /* in nanoseconds */
    uint64_t end;
    const uint8_t *rest; /* the checked payload after the times */
    uint16_t rest_size;
    uint32_t number;      /* among the kept records of the file */
    uint32_t first_child; /* a leaf's is itself */
    uint32_t outermost;   /* of a leaf: the highest node that has it as its first descendant */
} ct_easy_record;

typedef struct ct_easy_thread {
    uint64_t id;
    ct_string name;
    ct_buffer switches; /* of ct_easy_record */
    ct_buffer records;  /* of ct_easy_record, children first */
} ct_easy_thread;

typedef struct ct_easy_capture {
    ct_importer *importer;
    uint32_t version;
    uint64_t process;
    ct_buffer descriptors; /* of ct_easy_descriptor */
    ct_buffer threads;     /* of ct_easy_thread */
    ct_map thread_by_id;
} ct_easy_capture;

typedef struct ct_easy_value {
    const struct ct_easy_type *type;
    bool is_array;
    uint64_t series;
    ct_string data;
} ct_easy_value;

static inline size_t ct_easy_thread_id_size(const ct_easy_capture *capture)
{
    return capture->version >= CT_EASY_VERSION(1, 3) ? 8 : 4;
}

/* The text before the first NUL, or all of it. */
static inline ct_string ct_easy_text(const void *bytes, size_t size)
{
    const char *nul = memchr(bytes, '\0', size);
    return (ct_string){bytes, nul ? (size_t)(nul - (const char *)bytes) : size};
}

/* Returns what is wrong with a value's record, or NULL. */
const char *ct_easy_parse_value(const ct_easy_record *record, ct_easy_value *value);

/* Gives the innermost call the value's args. */
void ct_easy_add_value(ct_recorder *recorder, const ct_easy_value *value);

/* Nests and records the threads, and frees their lists as it goes. */
ct_status ct_easy_record_capture(ct_easy_capture *capture);

#endif
