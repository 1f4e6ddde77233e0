
#include "core/base/error.h"
#include "core/format/head.h"
#include "core/format/parse.h"
#include "core/io/os.h"
#include "core/io/read_ahead.h"
#include "core/store/store.h"

enum {
    /* A stream of unknown size is looked over when it reaches this size, and again each time that
     * it has grown by this factor: soon enough to stop a bomb, and too seldom to cost much. */
    FIRST_LOOK = 1 << 20,
    LOOK_FACTOR = 256,

    /* Less than this is read before a second thread would have started. */
    LEAST_SHARED_SIZE = 2 << 20,

    /* This cannot reach the default limit, and loads in less time than it takes to find that out.
     */
    SMALL_FILE = 64 << 10
};

/* `owner` is the buffer that holds the bytes, or NULL if they are borrowed or mapped. */
static ct_status parse_or_salvage(ct_tree *tree, ct_range bytes, ct_buffer *owner,
                                  const ct_load_options *options, ct_error *error)
{
    ct_survey survey;
    if (options->salvage && ct_survey_image(bytes, &survey) == CT_IMAGE_CUT) {
        return ct_salvage(tree, &survey, owner, &options->warnings, error);
    }
    return ct_tree_parse(tree, ct_cursor_over(bytes.data, bytes.size), error);
}

/* Gives the block to the tree, or frees it if that fails. */
static ct_status hand_over(ct_tree *tree, ct_buffer *block, ct_status status, ct_error *error)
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
    return hand_over(tree, image, status, error);
}

static ct_status parse_as_read(ct_tree *tree, ct_source *source, const ct_buffer *image,
                               unsigned threads, ct_error *error)
{
    ct_source *ahead = NULL;
    ct_status status = CT_OK;
    if (threads > 1 && image->capacity >= LEAST_SHARED_SIZE) {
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
static ct_status read_sized(ct_tree *tree, const ct_input *input, const ct_load_options *options,
                            ct_error *error)
{
    ct_source *source = input->source;
    ct_buffer image = {.heap = &tree->heap};
    if (!ct_buffer_set_capacity(&image, ct_size_from_u64(input->size))) {
        return ct_heap_fail(&tree->heap, error);
    }
    if (!options->salvage) {
        ct_status status = parse_as_read(tree, source, &image, options->threads, error);
        return hand_over(tree, &image, status, error);
    }
    ct_status status = source->read(source, image.data, image.capacity, &image.size, error);
    return status == CT_OK ? ct_tree_adopt_image(tree, &image, options, error)
                           : hand_over(tree, &image, status, error);
}

/* Refuses a stream whose start shows that the rest is not worth reading. */
static ct_status look_over(ct_buffer *image, bool may_be_cut, ct_error *error)
{
    ct_survey survey;
    ct_image_state state = ct_survey_image((ct_range){image->data, image->size}, &survey);
    if (state == CT_IMAGE_WHOLE && survey.sound_size < image->size) {
        return ct_fail_excess(error, survey.sound_size, 0);
    }
    if (state == CT_IMAGE_DAMAGED) {
        return ct_fail(error, CT_ERR_CORRUPT, survey.sound_size,
                       "the node at byte %zu has a string id past the table or an unknown arg type",
                       survey.sound_size);
    }

    /* The counts are only claims, so room is asked for them only when the heap must refuse it. */
    bool is_too_large =
        !may_be_cut && survey.least_size > ct_size_add(image->capacity, ct_heap_room(image->heap));
    if (is_too_large && !ct_buffer_set_capacity(image, ct_size_from_u64(survey.least_size))) {
        return ct_heap_fail(image->heap, error);
    }
    return CT_OK;
}

static ct_status read_unsized(ct_tree *tree, ct_source *source, const ct_load_options *options,
                              ct_error *error)
{
    ct_buffer image = {.heap = &tree->heap};
    ct_status status = CT_OK;
    for (size_t look = FIRST_LOOK; status == CT_OK; look = ct_size_multiply(look, LOOK_FACTOR)) {
        status = ct_source_read_up_to(source, &image, look, error);
        if (status == CT_OK && image.size < look) {
            return ct_tree_adopt_image(tree, &image, options, error);
        }
        if (status == CT_OK) {
            status = look_over(&image, options->salvage, error);
        }
    }
    return hand_over(tree, &image, status, error);
}

static void unmap(ct_range bytes)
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
        tree->foreign = (ct_range){mapped, size};
        tree->release_foreign = unmap;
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
        bool needs_no_limit = options->max_memory == 0 && input->size <= SMALL_FILE;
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
    return input->size == CT_UNKNOWN_SIZE ? read_unsized(*tree, input->source, options, error)
                                          : read_sized(*tree, input, options, error);
}
