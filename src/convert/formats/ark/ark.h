/* What the readers and writers for ArkCompiler's sampling profiler share. There are three kinds of
 * file:
 *
 *     .aspt   the profiler's binary output (aspt.c). A sample is a thread's call stack at one
 * moment. Each frame of the stack gives a module, and the offset of a method in that module. .abc
 * a module, which is a file of bytecode. It has the names of the methods (abc.c). lines   the text
 * that Ark's converter makes of a profile, such as "main; draw; 8" (lines.c).
 *
 * An *arg* is a key and a value on a node of calltree's tree. docs/formats/ark.md says more. */
#ifndef CT_FORMATS_ARK_ARK_H
#define CT_FORMATS_ARK_ARK_H

#include "convert/formats/formats.h"
#include "convert/import/importer.h"

/* The name of a frame between interpreted and native code. */
#define CT_ARK_SYSTEM_FRAME "System_Frame"

/* The tree's metadata has this key once for each module, with the text "CHECKSUM PATH". */
#define CT_ARK_MODULE "module"

/* The two args that identify a node's method. A module's key is the number by which samples refer
 * to the module. It is also in the metadata, after each CT_ARK_MODULE. */
#define CT_ARK_MODULE_KEY "module_key"
#define CT_ARK_METHOD_OFFSET "method_offset"

/* The setting by which the user names a directory to search for .abc files. */
#define CT_ARK_MODULE_DIR "ark-module-dir"

/* What a thread was doing when it was sampled, as a sample stores it. */
typedef enum ct_ark_status {
    CT_ARK_UNSET,
    CT_ARK_ACTIVE,
    CT_ARK_SUSPENDED,
    CT_ARK_STATUS_COUNT
} ct_ark_status;

/* The word for CT_ARK_ACTIVE or CT_ARK_SUSPENDED, as in "status = active". It is also the key of
 * the arg that counts the samples with that status which end at a node. */
static inline const char *ct_ark_status_name(size_t status)
{
    return status == CT_ARK_ACTIVE ? "active" : "suspended";
}

/* Tells the builder that the tree is a profile (one node for each call path), and that its
 * durations and the args "active" and "suspended" are counts of samples. */
static inline void ct_ark_set_measure(const ct_importer *importer)
{
    ct_measure measure = {.is_profile = true, .unit = ct_str("samples")};
    ct_builder_set_measure(importer->builder, &measure);
    for (size_t status = CT_ARK_ACTIVE; status < CT_ARK_STATUS_COUNT; status++) {
        ct_importer_set_arg_unit(importer, ct_str(ct_ark_status_name(status)), measure.unit);
    }
}

/* An .abc file, which is a module of bytecode. A sample names a method by its offset in one. */
typedef struct ct_abc {
    ct_buffer bytes;        /* the file */
    ct_map class_by_method; /* from a method's offset in the file to its class's offset */
} ct_abc;

/* Fills `class_by_method`. The caller has put the whole file in `bytes` and zeroed the map. Fails
 * with CT_ERR_CORRUPT, or for want of memory. */
ct_status ct_abc_index(ct_abc *abc, ct_error *error);

/* Whether an indexed module's content has the checksum that its header states. */
bool ct_abc_is_intact(const ct_abc *abc);

/* Looks up the method at `offset` in an indexed module. Sets `*owner` to the name of its class,
 * without the final semicolon, and `*name` to its own name. Both point into `bytes`. Returns false
 * if no method begins at that offset. */
bool ct_abc_find_method(const ct_abc *abc, uint64_t offset, ct_string *owner, ct_string *name);

/* Looks for the file of a module that a profile names, and indexes it. If there is none, this warns
 * and gives a ct_abc with no bytes. The memory belongs to the importer's scope. */
ct_abc ct_ark_find_module(const ct_importer *importer, ct_string path, uint32_t checksum);

/* Reads the checksum from `header`, which is at least the first 12 bytes of a file. Returns false
 * if those do not begin with the magic number of an .abc file. */
bool ct_abc_stated_checksum(const uint8_t *header, uint32_t *checksum);

void ct_abc_free(ct_abc *abc);

#endif
