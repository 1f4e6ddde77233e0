#include "convert/export/deliver.h"

#include "core/base/error.h"
#include "core/base/value.h"
#include "core/io/destination.h"
#include "core/store/packed/packed.h"
#include "text/number.h"

#include <inttypes.h>

/* ---- calltree's own files -------------------------------------------------------------------- */

static bool keeps_arg(const void *exporter, const ct_node *node, ct_string key)
{
    return ct_is_vital_arg(exporter, node, key);
}

static ct_status copy(ct_exporter *exporter, bool is_for_utils)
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

/* A piece has no head of its own, and its merge with nothing has. */
ct_status ct_prepare_own_file(ct_exporter *exporter)
{
    if (exporter->options->omit_args || !exporter->source->write) {
        return copy(exporter, false);
    }
    return ct_has_bytes(exporter->source) ? CT_OK : ct_exporter_round(exporter, NULL);
}

static ct_status prepare_for_utils(ct_exporter *exporter)
{
    ct_status status = ct_exporter_round(exporter, ct_exporter_has_times(exporter) ? "us" : NULL);
    status = status == CT_OK ? copy(exporter, true) : status;
    uint64_t dropped = exporter->copied.marks_dropped;
    if (status == CT_OK && dropped > 0) {
        ct_warn(&exporter->options->warnings, CT_ERR_FORMAT, 0,
                "left out %" PRIu64 " mark%s, since dftracer-utils takes marks for calls", dropped,
                ct_plural(dropped));
    }
    return status;
}

const ct_format_row ct_dftracer_utils_format = {
    .about = {"dftracer-utils", "DFTCGRP2 for that library's tools", "", false, true, NULL, 0},
    .prepare = prepare_for_utils,
};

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

static ct_status write_plain(ct_exporter *exporter)
{
    const ct_tree *head = exporter->source->head;
    exporter->observer.total = head->head.size;
    for (size_t i = 0; i < head->thread_count; i++) {
        exporter->observer.total += head->threads[i].section.size;
    }
    watched_sink sink = {{write_watched}, exporter};
    return ct_write_plain_file(exporter->source, &sink.sink, exporter->error);
}

/* ---- Any file -------------------------------------------------------------------------------- */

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

static ct_save_options save_options(const ct_exporter *exporter)
{
    ct_save_options save = exporter->options->save;
    const ct_format_row *row = exporter->row;
    const char *path = exporter->path;
    ct_chosen_encoding named = ct_choose_encoding(CT_ENCODING_AUTO, path);
    if (save.encoding != CT_ENCODING_AUTO) {
        return save;
    }
    if (row->encoding == CT_ENCODING_AUTO) { /* whatever else the path says, the row has won */
        save.encoding = named.is_gzipped ? CT_ENCODING_GZIP : CT_ENCODING_PLAIN;
    } else if (row->encoding == CT_ENCODING_GZIP) {
        save.encoding =
            ct_string_ends_with(ct_str(path), ct_str(".pb")) ? CT_ENCODING_PLAIN : CT_ENCODING_GZIP;
    } else if (!named.is_packed) {
        save.encoding = row->encoding;
    }
    return save;
}

/* To `bytes` or, if that is NULL, to `path`. */
static ct_status write_file(ct_exporter *exporter, const char *path, ct_bytes *bytes)
{
    ct_save_options save = save_options(exporter);
    ct_packing packing = {write_content, exporter, &save, exporter->heap, 0};
    bool is_packed = ct_choose_encoding(save.encoding, path).is_packed;
    ct_content *write = is_packed ? ct_write_packed : write_content;
    void *context = is_packed ? (void *)&packing : exporter;
    ct_error cause;
    ct_status status =
        bytes ? ct_write_to_memory(bytes, 0, &save, exporter->heap, write, context, &cause)
              : ct_write_to_path(path, &save, exporter->heap, write, context, &cause);
    return status == CT_OK ? CT_OK : ct_fail_like(exporter->error, &cause);
}

ct_status ct_exporter_save(ct_exporter *exporter, const char *path)
{
    return write_file(exporter, path, NULL);
}

ct_status ct_exporter_deliver(ct_exporter *exporter, ct_bytes *bytes)
{
    const ct_format_row *row = exporter->row;
    return row->save && !bytes ? row->save(exporter) : write_file(exporter, exporter->path, bytes);
}
