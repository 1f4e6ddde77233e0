/* What the files for the ArkCompiler sampler share. */
#ifndef CT_FORMATS_ARK_ARK_H
#define CT_FORMATS_ARK_ARK_H

#include "convert/formats/formats.h"
#include "convert/import/importer.h"
#include "core/format/cursor.h"

/* ---- The formats ----------------------------------------------------------------------------- */

/* The ArkCompiler sampler: its .aspt files, and the folded lines of its converter.
 * docs/formats/ark.md says what a tree keeps of them. */

#define CT_ARK_SYSTEM_FRAME "System_Frame"
#define CT_ARK_NO_STACK "(no stack)"
#define CT_ARK_SEPARATOR "; "
#define CT_ARK_THREAD_PREFIX "thread_id = "
#define CT_ARK_STATUS_PREFIX "status = "

#define CT_ARK_MODULE "module"               /* of a tree: a checksum, a space and a path */
#define CT_ARK_MODULE_KEY "module_key"       /* of a frame, and of a tree beside each module */
#define CT_ARK_METHOD_OFFSET "method_offset" /* of a frame */

/* Settings. */
#define CT_ARK_MODULE_DIR "ark-module-dir"
#define CT_ARK_FRAME_SIZE "ark-frame-size"
#define CT_ARK_THREADS "ark-threads"

/* As a sample stores it. */
typedef enum ct_ark_status {
    CT_ARK_UNSET,
    CT_ARK_ACTIVE,
    CT_ARK_SUSPENDED,
    CT_ARK_STATUS_COUNT
} ct_ark_status;

/* The word in a line, which is also the key of the arg that counts a node's own samples. */
static inline const char *ct_ark_status_name(size_t status)
{
    return status == CT_ARK_ACTIVE ? "active" : "suspended";
}

/* For both readers: the tree is a profile, and it and the statuses count samples. */
void ct_ark_set_measure(const struct ct_importer *importer);

ct_status ct_aspt_probe(struct ct_importer *importer);
ct_status ct_aspt_read(struct ct_importer *importer);
ct_status ct_ark_probe_lines(struct ct_importer *importer);
ct_status ct_ark_read_lines(struct ct_importer *importer);
ct_status ct_ark_prepare_lines(struct ct_exporter *exporter);
ct_status ct_ark_write_lines(struct ct_exporter *exporter);
ct_status ct_ark_save_lines(struct ct_exporter *exporter);
ct_status ct_ark_write_modules(struct ct_exporter *exporter);

/* ---- Modules: abc.c -------------------------------------------------------------------------- */

/* The names of the methods in an .abc file, the bytecode module of the Ark runtime. */

enum {
    CT_ABC_HEADER_SIZE = 40
};

/* Start with a heap in each member, and the file in `bytes`. */
typedef struct ct_abc {
    ct_buffer bytes;
    ct_map class_by_method; /* offsets, both */
} ct_abc;

/* The checksum that a header states. False if it is not the header of a module. */
bool ct_abc_stated_checksum(const uint8_t header[CT_ABC_HEADER_SIZE], uint32_t *checksum);

/* Finds the methods. Fails with CT_ERR_CORRUPT, CT_ERR_MEMORY or CT_ERR_LIMIT. */
ct_status ct_abc_index(ct_abc *abc, ct_error *error);

/* Whether an indexed module's content has the checksum that its header states. */
bool ct_abc_is_intact(const ct_abc *abc);

/* The class, without its final semicolon, and the name. False if no method is at the offset. */
bool ct_abc_find_method(const ct_abc *abc, uint64_t offset, ct_string *owner, ct_string *name);

/* Finds a module's file and indexes it in an empty `abc`, or leaves that empty and warns. Fails
 * only for want of memory. */
ct_status ct_ark_find_module(const ct_importer *importer, ct_string path, uint32_t checksum,
                             ct_abc *abc);

void ct_abc_free(ct_abc *abc);

/* ---- Records: records.c ---------------------------------------------------------------------- */

/* The records of an .aspt file. It has no header, and does not say how large a frame is. */

enum {
    CT_ASPT_BRIDGE = 1,
    CT_ASPT_EXTERNAL = 2,
    CT_ASPT_MOST_FRAMES = 100
};

typedef struct ct_aspt_layout {
    size_t frame_size;
    size_t word_size;
    bool is_given; /* by the user, so records need only be readable, not likely */
} ct_aspt_layout;

typedef struct ct_aspt_frame {
    uint64_t method; /* its offset in the module */
    uint64_t key;    /* of the module */
} ct_aspt_frame;

typedef struct ct_aspt_record {
    size_t offset;

    /* Of a module. */
    uint64_t key;
    uint32_t checksum;
    ct_string path;

    /* Of a sample. */
    uint32_t thread;
    ct_ark_status status;
    size_t depth;
    const uint8_t *frames; /* innermost first */
} ct_aspt_record;

/* What a step met. The last three end a walk, from the best end to the worst. */
typedef enum ct_aspt_step {
    CT_ASPT_MODULE,
    CT_ASPT_SAMPLE,
    CT_ASPT_END,
    CT_ASPT_CUT,
    CT_ASPT_BAD
} ct_aspt_step;

/* How far a file makes sense in one layout. */
typedef struct ct_aspt_walk {
    ct_aspt_layout layout;
    ct_aspt_step end;
    size_t size; /* of the whole records */
    size_t modules;
    size_t samples;
    size_t rival_size; /* of the frames of another layout that meets nothing unlikely, or 0 */
} ct_aspt_walk;

/* False if no writer has frames of that size. */
bool ct_aspt_given_layout(const char *frame_size, ct_aspt_layout *layout);

/* Does not look into a sample's frames. */
ct_aspt_step ct_aspt_next(ct_cursor *file, const ct_aspt_layout *layout, ct_aspt_record *record);

ct_aspt_walk ct_aspt_walk_as(ct_string file, ct_aspt_layout layout);

/* The best walk of all layouts. It ends in CT_ASPT_BAD only if all do. */
ct_aspt_walk ct_aspt_best_walk(ct_string file);

static inline ct_aspt_frame ct_aspt_frame_at(const ct_aspt_layout *layout, const uint8_t *frames,
                                             size_t position)
{
    const uint8_t *frame = frames + position * layout->frame_size;
    if (layout->word_size == 8) {
        return (ct_aspt_frame){ct_get_u64(frame), ct_get_u64(frame + 8)};
    }
    return (ct_aspt_frame){ct_get_u32(frame), ct_get_u32(frame + 4)};
}

/* ---- Names: names.c -------------------------------------------------------------------------- */

/* Naming the frames of an .aspt file, from the modules that it announces. */

typedef struct ct_ark_names {
    const ct_importer *importer;
    ct_buffer modules;
    ct_map module_by_key;
    ct_map module_by_file; /* those that were found, by checksum and name */
    ct_buffer frames;      /* of ct_frame */
    ct_map frame_by_method;
    ct_buffer text;
    ct_incidents unannounced;
    ct_incidents unlisted;
} ct_ark_names;

ct_ark_names ct_ark_open_names(const ct_importer *importer);
void ct_ark_close_names(ct_ark_names *names);

/* Lists a module in the metadata. Its file is looked for when a frame first needs it. */
ct_status ct_ark_announce(ct_ark_names *names, const ct_aspt_record *record);

/* Gives the position in `frames` of a method that a sample at `offset` holds. */
ct_status ct_ark_name_frame(ct_ark_names *names, ct_aspt_frame method, size_t offset,
                            size_t *position);

/* Warns of the frames that modules could not name. */
void ct_ark_mention_unnamed(const ct_ark_names *names);

#endif
