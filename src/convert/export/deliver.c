/* Runs an export. A format's row in the table may have three steps: `prepare` gives the exporter
 * another source, such as one in whole microseconds; `write` writes the text; and `save` takes over
 * where the export is several files. What `write` gives is then gzipped, if that is asked for, and
 * replaces the path atomically.
 *
 * calltree's own formats have no `write`, since a source can give its threads' bytes itself.
 *
 * Those formats are the *plain* file (DFTCGRP2) and the *packed* one, which the *packer*
 * compresses from it. A *source* gives a tree's calls, and its *head* is the tree without its
 * nodes: strings, metadata and the list of threads. A *mark* is a node that takes no time. */
#include "convert/export/deliver.h"

#include "core/base/value.h"
#include "core/record/journal/spill.h"
#include "core/store/store.h"
#include "text/number.h"

#include <inttypes.h>

/* ---- calltree's own files -------------------------------------------------------------------- */

static bool keeps_arg(const void *exporter, const ct_node *node, ct_string key)
{
    return ct_is_vital_arg(exporter, node, key);
}

/* Goes on with a source that encodes the calls anew, and so can leave out args and marks. */
static ct_status copy_source(ct_exporter *exporter, bool is_for_utils)
{
    ct_copy_options options = {exporter->options->omit_args ? keeps_arg : NULL, exporter,
                               is_for_utils, exporter->path};
    ct_status status =
        ct_open_copied(&exporter->copied, exporter->source, &options, exporter->error);
    if (status == CT_OK) {
        exporter->source = &exporter->copied.source;
    }
    return status;
}

/* Makes sure that the source can give the bytes of a plain file. If it has only calls, or args
 * must go, the calls are encoded anew. A source of only some of a file's threads has their bytes,
 * but no encoded head to put before them. ct_exporter_round() with no unit makes one, and changes
 * no time. */
ct_status ct_prepare_own_file(ct_exporter *exporter)
{
    if (exporter->options->omit_args || !exporter->source->write) {
        return copy_source(exporter, false);
    }
    return ct_has_bytes(exporter->source) ? CT_OK : ct_exporter_round(exporter, NULL);
}

static ct_status prepare_for_utils(ct_exporter *exporter)
{
    ct_status status = ct_exporter_round(exporter, ct_exporter_has_times(exporter) ? "us" : NULL);
    status = status == CT_OK ? copy_source(exporter, true) : status;
    uint64_t dropped = exporter->copied.marks_dropped;
    if (status == CT_OK && dropped > 0) {
        ct_warn(&exporter->options->warnings, CT_ERR_FORMAT, 0,
                "left out %" PRIu64 " mark%s, since dftracer-utils takes marks for calls", dropped,
                ct_plural(dropped));
    }
    return status;
}

const ct_format_row ct_dftracer_utils_format = {
    .about = {"dftracer-utils", "DFTCGRP2 for that library's tools", "", .can_export = true},
    .prepare = prepare_for_utils,
};

/* Passes bytes on to the exporter's writer, and reports them as progress. */
typedef struct watched_sink {
    ct_sink sink;
    ct_exporter *exporter;
} watched_sink;

static ct_status write_watched(ct_sink *sink, const void *bytes, size_t size, ct_error *error)
{
    ct_exporter *exporter = ((watched_sink *)sink)->exporter;
    ct_write(exporter->out, bytes, size);
    return ct_exporter_advance(exporter, size, error);
}

static ct_status watch_packer(void *exporter, uint64_t size, ct_error *error)
{
    return ct_exporter_advance(exporter, size, error);
}

static ct_status write_plain(ct_exporter *exporter)
{
    const ct_tree *head = exporter->source->head;
    exporter->observer.total = head->head.size;
    for (size_t i = 0; i < head->thread_count; i++) {
        exporter->observer.total += head->threads[i].section.size;
    }

    /* If the output goes straight to the packer, the source gets the packer's own sink. A source
     * that reads a recorder's journal can then hand over calls, and skip making plain bytes. We
     * cannot count bytes in that case, so the packer reports progress by calling `advance`. */
    ct_call_sink *packer = ct_as_call_sink(exporter->out->sink);
    if (packer) {
        packer->advance = watch_packer;
        packer->context = exporter;
        return ct_write_plain_file(exporter->source, &packer->bytes, exporter->error);
    }
    watched_sink sink = {{write_watched}, exporter};
    return ct_write_plain_file(exporter->source, &sink.sink, exporter->error);
}

/* ---- Any file -------------------------------------------------------------------------------- */

/* Writes all of the file's bytes to `sink`. ct_save_content() calls this, with the exporter as
 * context. */
static ct_status write_content(void *context, ct_sink *sink, ct_error *error)
{
    ct_exporter *exporter = context;
    ct_writer writer;
    ct_writer_open(&writer, sink, exporter->heap);
    exporter->out = &writer;
    ct_status status =
        exporter->row->write ? exporter->row->write(exporter) : write_plain(exporter);
    exporter->out = NULL;
    if (status == CT_OK || ct_writer_failed(&writer)) { /* a failure to write came first */
        return ct_writer_close(&writer, error);
    }
    ct_buffer_free(&writer.pending);
    return ct_fail_like(error, exporter->error);
}

ct_save_options ct_save_options_for(const ct_format_row *row, ct_save_options asked,
                                    const char *path)
{
    ct_chosen_encoding named = ct_choose_encoding(CT_ENCODING_AUTO, path);
    if (asked.encoding != CT_ENCODING_AUTO) {
        return asked;
    }
    if (row->encoding == CT_ENCODING_PACKED) { /* the path decides only between .ctz and .ctz.gz */
        asked.encoding = named.is_packed ? CT_ENCODING_AUTO : CT_ENCODING_PACKED;
        return asked;
    }

    /* pprof is gzipped by convention, whatever the name, unless that ends in ".pb". */
    bool is_gzipped = row->encoding == CT_ENCODING_GZIP
                          ? !ct_string_ends_with(ct_str(path), ct_str(".pb"))
                          : named.is_gzipped;
    asked.encoding = is_gzipped ? CT_ENCODING_GZIP : CT_ENCODING_PLAIN;
    return asked;
}

/* Runs the export into `bytes` or, if that is NULL, into the file `path`. */
static ct_status write_file(ct_exporter *exporter, const char *path, ct_bytes *bytes)
{
    ct_save_options options =
        ct_save_options_for(exporter->row, exporter->options->save, exporter->path);
    ct_saving saving = {write_content, exporter, exporter->heap, options, path, .bytes = bytes};
    ct_error cause;
    return ct_save_content(&saving, &cause) == CT_OK ? CT_OK
                                                     : ct_fail_like(exporter->error, &cause);
}

ct_status ct_exporter_save(ct_exporter *exporter, const char *path)
{
    return write_file(exporter, path, NULL);
}

ct_status ct_deliver(const ct_format_row *row, ct_thread_source *source, const char *path,
                     ct_bytes *bytes, const ct_export_options *options, ct_error *error)
{
    ct_heap heap;
    ct_tree_scratch_heap(source->head, &heap);
    ct_error cause = {0};
    ct_exporter exporter = {
        .options = options, .path = path, .heap = &heap, .error = &cause, .row = row};
    exporter.observer = ct_observer_of(options->warnings, options->progress);
    ct_exporter_use(&exporter, source);
    ct_status status = row->prepare ? row->prepare(&exporter) : CT_OK;
    if (status == CT_OK) {
        status = row->save && !bytes ? row->save(&exporter) : write_file(&exporter, path, bytes);
    }
    ct_exporter_release(&exporter, status);
    return status == CT_OK ? CT_OK : ct_fail_like(error, &cause);
}
