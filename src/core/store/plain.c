/* Loads a plain DFTCGRP2 file. A tree is the file's bytes and an index, so loading only has to get
 * the bytes into one block of memory, the *image*, and check them. There are three ways to do that:
 *
 *   - Borrowed memory and a mapped file are checked where they lie.
 *   - A file of known size is read into a block of that size, and each stretch is checked as it
 *     arrives, while it is still in the cache.
 *   - A pipe or gzip data is read into a growing block, and checked at the end.
 *
 * Terms:
 *   - To *salvage* a file that is cut short is to load what comes before the cut, with a
 *     warning.
 *   - A *heap* (ct_heap) is an allocator that counts its bytes against a limit. Its *room* is
 *     what is left.
 *   - DFTCGRP2 is calltree's uncompressed file format.
 *   - A *survey* walks an image without making a tree, to find how much of it is valid and how
 *     large the whole file must be. */
#include "core/base/error.h"
#include "core/format/head.h"
#include "core/format/parse.h"
#include "core/io/os.h"
#include "core/io/read_ahead.h"
#include "core/store/store.h"

enum {
    /* A stream of unknown size is surveyed when it reaches this size, and again each time that it
     * has grown by this factor: soon enough to stop a gzip bomb, and too seldom to cost much. */
    FIRST_SURVEY_SIZE = 1 << 20,
    SURVEY_GROWTH = 256,

    /* Less than this is read before a second thread would have started. */
    LEAST_READ_AHEAD_SIZE = 2 << 20,

    /* Such a file cannot reach the default limit of memory, and loads in less time than it takes to
     * ask the system for that limit. */
    SMALL_PLAIN_FILE = 64 << 10
};

/* `owner` is the buffer that holds the image, or NULL if the image is borrowed or mapped. */
static ct_status parse_or_salvage(ct_tree *tree, ct_range image, ct_buffer *owner,
                                  const ct_load_options *options, ct_error *error)
{
    ct_cursor header = ct_cursor_over(image.data, image.size);
    return options->salvage && ct_read_header(&header, NULL) == CT_OK
               ? ct_salvage(tree, image, owner, &options->warnings, error)
               : ct_tree_parse(tree, ct_cursor_over(image.data, image.size), error);
}

/* Gives the block to the tree if `status` is CT_OK, and else frees it. */
static ct_status give_image_to_tree(ct_tree *tree, ct_buffer *block, ct_status status,
                                    ct_error *error)
{
    if (status == CT_OK && !ct_tree_expect_blocks(tree, 1)) {
        status = ct_heap_fail(&tree->heap, error);
    }
    if (status == CT_OK) {
        ct_tree_own(tree, block);
    }
    ct_buffer_free(block);
    return status;
}

ct_status ct_tree_adopt_image(ct_tree *tree, ct_buffer *image, const ct_load_options *options,
                              ct_error *error)
{
    bool is_trimmed = image->capacity == image->size || ct_buffer_set_capacity(image, image->size);
    ct_range bytes = {image->data, image->size};
    ct_status status = is_trimmed ? parse_or_salvage(tree, bytes, image, options, error)
                                  : ct_heap_fail(&tree->heap, error);
    return give_image_to_tree(tree, image, status, error);
}

/* The cursor pulls each stretch from the source into the image just before it is checked. */
static ct_status parse_as_read(ct_tree *tree, ct_source *source, const ct_buffer *image,
                               unsigned threads, ct_error *error)
{
    ct_source *ahead = NULL;
    ct_status status = CT_OK;
    if (threads > 1 && image->capacity >= LEAST_READ_AHEAD_SIZE) {
        /* A second thread reads ahead of the parser. With `home`, it reads straight into the
         * image. */
        ct_read_ahead_options options = {.threads = 2, .home = image};
        status = ct_read_ahead_open(&ahead, source, &options, &tree->heap, error);
    }
    if (status == CT_OK) {
        ct_supply supply;
        ct_cursor cursor =
            ct_cursor_supplied(&supply, ahead ? ahead : source, image->data, image->capacity);
        status = ct_tree_parse(tree, cursor, error);
    }
    ct_read_ahead_close(ahead);
    return status;
}

/* With the size known, the bytes are checked as they arrive, unless they may need salvaging. */
static ct_status read_sized_image(ct_tree *tree, const ct_input *input,
                                  const ct_load_options *options, ct_error *error)
{
    ct_source *source = input->source;
    ct_buffer image = {.heap = &tree->heap};
    if (!ct_buffer_set_capacity(&image, ct_size_from_u64(input->size))) {
        return ct_heap_fail(&tree->heap, error);
    }
    if (!options->salvage) {
        ct_status status = parse_as_read(tree, source, &image, options->threads, error);
        return give_image_to_tree(tree, &image, status, error);
    }
    ct_status status = source->read(source, image.data, image.capacity, &image.size, error);
    return status == CT_OK ? ct_tree_adopt_image(tree, &image, options, error)
                           : give_image_to_tree(tree, &image, status, error);
}

/* Refuses a stream whose start shows that the rest is not worth reading. */
static ct_status check_stream_start(ct_buffer *image, bool salvages, ct_error *error)
{
    ct_range start = {image->data, image->size};
    ct_image_survey survey;
    ct_image_state state = ct_survey_image(start, &survey);
    size_t end = salvages ? ct_size_before_zeros(start) : start.size;
    if (state == CT_IMAGE_WHOLE && survey.valid_size < end) {
        return ct_fail_excess(error, survey.valid_size, 0);
    }
    if (state == CT_IMAGE_DAMAGED) {
        return ct_fail(error, CT_ERR_CORRUPT, survey.valid_size,
                       "the node at byte %zu has a string id past the table or an unknown arg type",
                       survey.valid_size);
    }

    /* The file's counts may be wrong, so memory is not reserved on their word. But if they need
     * more than the limit allows, the file is refused now. The allocation is then tried only so
     * that it fails with the heap's own message. */
    bool is_too_large =
        !salvages && survey.least_size > ct_size_add(image->capacity, ct_heap_room(image->heap));
    if (is_too_large && !ct_buffer_set_capacity(image, ct_size_from_u64(survey.least_size))) {
        return ct_heap_fail(image->heap, error);
    }
    return CT_OK;
}

static ct_status read_unsized_image(ct_tree *tree, ct_source *source,
                                    const ct_load_options *options, ct_error *error)
{
    ct_buffer image = {.heap = &tree->heap};
    ct_status status = CT_OK;
    for (size_t size = FIRST_SURVEY_SIZE; status == CT_OK;
         size = ct_size_multiply(size, SURVEY_GROWTH)) {
        status = ct_source_read_up_to(source, &image, size, error);
        if (status == CT_OK && image.size < size) {
            return ct_tree_adopt_image(tree, &image, options, error);
        }
        status = status == CT_OK ? check_stream_start(&image, options->salvage, error) : status;
    }
    return give_image_to_tree(tree, &image, status, error);
}

static void unmap_image(ct_range bytes)
{
    ct_os_unmap(bytes.data, bytes.size);
}

const uint8_t *ct_bytes_in_place(ct_tree *tree, const ct_input *input,
                                 const ct_load_options *options)
{
    if (!options->map || input->descriptor < 0) {
        return options->borrow ? input->bytes : NULL;
    }
    size_t size = ct_size_from_u64(input->size);
    const uint8_t *mapped = ct_os_map_for_reading(input->descriptor, size);
    if (mapped) {
        /* ct_tree_free() calls `release_foreign` on the range `foreign`. */
        tree->foreign = (ct_range){mapped, size};
        tree->release_foreign = unmap_image;
    }
    return mapped;
}

ct_status ct_load_plain(const ct_input *input, const ct_load_options *options, ct_tree **tree,
                        ct_error *error)
{
    /* The header comes first, so that a huge file of another kind costs no memory. */
    ct_cursor header =
        ct_cursor_over(input->head.data, ct_size_min(input->head.size, CT_HEADER_SIZE));
    ct_status status = ct_read_header(&header, error);
    if (status == CT_OK) {
        bool needs_no_limit = options->max_memory == 0 && input->size <= SMALL_PLAIN_FILE;
        size_t limit = needs_no_limit ? SIZE_MAX : options->max_memory;
        status = ct_tree_new(options->allocator, limit, tree, error);
    }
    if (status != CT_OK) {
        return status;
    }
    const uint8_t *bytes = ct_bytes_in_place(*tree, input, options);
    if (bytes) {
        ct_range all = {bytes, (size_t)input->size};
        return parse_or_salvage(*tree, all, NULL, options, error);
    }
    return input->size == CT_UNKNOWN_SIZE ? read_unsized_image(*tree, input->source, options, error)
                                          : read_sized_image(*tree, input, options, error);
}
