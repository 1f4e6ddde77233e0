/* What the files for the ArkCompiler sampler share. docs/formats/ark.md describes the formats. */
#ifndef CT_FORMATS_ARK_ARK_H
#define CT_FORMATS_ARK_ARK_H

#include "convert/formats/formats.h"
#include "convert/import/importer.h"

/* The name of a frame between interpreted and native code. */
#define CT_ARK_SYSTEM_FRAME "System_Frame"

#define CT_ARK_MODULE "module"         /* metadata of a tree: a checksum, a space and a path */
#define CT_ARK_MODULE_KEY "module_key" /* an arg of a frame, and metadata beside each module */
#define CT_ARK_METHOD_OFFSET "method_offset" /* an arg of a frame */
#define CT_ARK_MODULE_DIR "ark-module-dir"   /* a setting */

/* What a thread was doing when it was sampled, as a sample stores it. */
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

/* For both readers: the tree is a profile, and its weights and the statuses count samples. */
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
    ct_map class_by_method; /* both are offsets in the file */
} ct_abc;

/* Lists the methods of the file in `bytes`. Fails with CT_ERR_CORRUPT, or for want of memory. */
ct_status ct_abc_index(ct_abc *abc, ct_error *error);

/* Whether an indexed module's content has the checksum that its header states. */
bool ct_abc_is_intact(const ct_abc *abc);

/* Gives a method's class, without its final semicolon, and its name. False if no method is at the
 * offset. */
bool ct_abc_find_method(const ct_abc *abc, uint64_t offset, ct_string *owner, ct_string *name);

/* Looks for the file of a module that a profile names, and indexes it. If there is none, this warns
 * and gives a ct_abc with no bytes. The memory belongs to the importer's scope. */
ct_abc ct_ark_find_module(const ct_importer *importer, ct_string path, uint32_t checksum);

/* The checksum that a module's header states. False if the bytes are not such a header. */
bool ct_abc_stated_checksum(const uint8_t *header, uint32_t *checksum);

void ct_abc_free(ct_abc *abc);

#endif
