/* Chooses the reader for one of calltree's own files by its first bytes. Where that reader
 * declines, as for a small plain file, or under salvage, the file is loaded whole and read as a
 * tree. */
#include "core/format/head.h"
#include "core/store/store.h"
#include "query/sources/reader.h"

ct_status ct_open_reader(ct_input *input, const ct_load_options *options, size_t piece_size,
                         ct_reader **reader, ct_error *error)
{
    *reader = NULL;
    const char *name = ct_container_name(input->head);
    ct_status status = CT_OK;
    if (name && !options->salvage && input->head.size >= CT_HEADER_SIZE) {
        if (strcmp(name, "packed") == 0) {
            status = ct_open_packed_reader(input, options, reader, error);
        } else if (strcmp(name, "journal") == 0) {
            status = ct_open_journal_reader(input, options, piece_size, reader, error);
        } else {
            status = ct_open_plain_reader(input, options, piece_size, reader, error);
        }
    }
    if (status != CT_OK || *reader) {
        return ct_mention_salvage(error, status);
    }
    ct_tree *tree = NULL;
    status = ct_load_input(input, options, &tree, error);
    return status == CT_OK ? ct_open_tree_reader(tree, reader, error) : status;
}
