/* Makes a tree of a packed file, or of the blocks before a cut. */
#include "store/packed/packed.h"

#include "base/error.h"
#include "format/head.h"
#include "store/packed/unpack.h"
#include "store/plain.h"

#include <inttypes.h>

typedef struct salvage_report {
    const ct_error *cut;
    const ct_listener *warnings;
} salvage_report;

/* The plain file's salvage counts plain bytes, which mean little without the place of the cut. */
static void report_salvage(void *context, const ct_error *loss)
{
    const salvage_report *report = context;
    ct_warn(report->warnings, loss->status, report->cut->offset, "%s; unpacked, %s",
            report->cut->message, loss->message);
}

static bool write_plain_header(ct_buffer *image)
{
    return ct_buffer_append(image, CT_MAGIC, CT_MAGIC_SIZE) &&
           ct_buffer_append_u32(image, CT_FORMAT_VERSION) && ct_buffer_append_u32(image, 0);
}

/* The checksums are right, so a fault in the plain bytes was packed with them. It is never a cut
 * in this file, and its offset is none of this file's. */
static ct_status adopt(ct_tree *tree, ct_buffer *image, const ct_load_options *options,
                       ct_error *error)
{
    ct_error fault;
    ct_status status = ct_tree_adopt_image(tree, image, options, &fault);
    if (status == CT_OK) {
        return CT_OK;
    }
    if (status == CT_ERR_MEMORY || status == CT_ERR_LIMIT) {
        return ct_fail_like(error, &fault);
    }
    return ct_fail(error, status == CT_ERR_VERSION ? status : CT_ERR_CORRUPT, 0,
                   "the packed file holds no sound tree: unpacked, %s", fault.message);
}

static ct_status load_blocks(ct_frame_reader frames, const ct_load_options *options, ct_tree *tree,
                             ct_buffer *image, ct_error *error)
{
    if (!write_plain_header(image)) {
        return ct_heap_fail(image->heap, error);
    }
    ct_error fault;
    ct_status status = ct_unpack_blocks(frames, options, image, &fault);
    if (status == CT_OK) {
        return adopt(tree, image, &(ct_load_options){0}, error);
    }
    if (status != CT_ERR_TRUNCATED || !options->salvage) {
        return ct_fail_like(error, &fault);
    }
    salvage_report report = {&fault, &options->warnings};
    ct_load_options salvaging = {.salvage = true, .warnings = {report_salvage, &report}};
    return adopt(tree, image, &salvaging, error);
}

ct_status ct_load_packed(const ct_stored *stored, const ct_load_options *options, ct_tree **tree,
                         ct_error *error)
{
    ct_frame_reader frames = {.source = stored->source};
    ct_status status = ct_read_packed_header(&frames, error);
    if (status == CT_OK) {
        status = ct_tree_new(options->allocator, options->max_memory, tree, error);
    }
    if (status != CT_OK) {
        return status;
    }
    ct_heap *heap = &(*tree)->heap;
    if (!options->salvage && frames.plain_size > heap->limit) {
        return ct_fail(error, CT_ERR_LIMIT, 0,
                       "the file unpacks to %" PRIu64
                       " bytes, past the limit of %zu bytes (max_memory)",
                       frames.plain_size, heap->limit);
    }
    ct_buffer image = {.heap = heap};
    status = load_blocks(frames, options, *tree, &image, error);
    ct_buffer_free(&image);
    return status;
}
