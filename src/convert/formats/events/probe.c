/* Reads the first events of a file, to tell whether it is JSON, and whether DFTracer wrote it.
 *
 * DFTracer's format is a dialect of Chrome's, with no signature. One of the tracer's own records
 * proves it. Without one, several weaker signs must come together, since a Chrome trace can have
 * any one of them. A wrapper ({"traceEvents": ...}), or a phase that only Chrome has, rules it out.
 *
 * A job also learns here how a file begins, so that it can join the files of one trace.
 *
 * A *record* is one JSON object of the file, and its *phase* is its field "ph". A *job* is all the
 * inputs of one command. Only the file's *head* is read, which is its first 64 KiB. */
#include "convert/formats/events/events.h"

#include "core/base/hash.h"
#include "text/guess.h"
#include "text/slices.h"

enum {
    EVENTS_PROBED = 64,
    ENOUGH_EVIDENCE = 3 /* points for weaker signs; see is_dftracer() */
};

/* What the events have shown so far. "Own" means DFTracer's own. */
typedef struct signs {
    bool has_call;
    bool has_chrome_phase;
    bool has_own_record;

    /* The weaker signs. */
    bool has_own_key_order;
    bool has_numbered_call;
    bool has_io_category;
    unsigned most_own_args; /* in one event */
} signs;

/* The tracer has always written a call's keys in this order, and no other writer is known to. */
static bool has_own_key_order(ct_string record)
{
    static const char *const keys[] = {
        "\"name\":", "\"cat\":", "\"pid\":", "\"tid\":", "\"ts\":", "\"dur\":", "\"ph\":"};
    size_t found = 0;
    for (; record.size > 0 && found < CT_COUNT_OF(keys); record = ct_after(record, 1)) {
        found += record.data[0] == '"' && ct_string_starts_with(record, ct_str(keys[found]));
    }
    return found == CT_COUNT_OF(keys);
}

static void note_signs(const ct_event_reader *reader, signs *seen)
{
    /* The tracer's metadata records: the hash of a host, a file or a string, a property of a
     * process, and custom metadata. */
    static const char *const records[] = {"HH", "FH", "SH", "PR", "CM", NULL};
    static const char *const categories[] = {"POSIX", "STDIO", NULL};
    static const char *const keys[] = {"hostname", "hhash", "fname", "fhash", "p_idx", NULL};
    const ct_trace_event *event = &reader->event;
    const ct_names *names = reader->names;
    seen->has_call |= event->phase == 'X';
    seen->has_chrome_phase |= strchr("BEbeiI", event->phase) != NULL;
    seen->has_own_record |= event->has_numeric_phase ||
                            ct_name_is(names, event->category, "dftracer") ||
                            (event->phase == 'M' && ct_name_among(names, event->name, records));
    seen->has_own_key_order = seen->has_own_key_order || has_own_key_order(reader->record);
    seen->has_numbered_call |= event->phase == 'X' && event->has_id;
    seen->has_io_category |= ct_name_among(names, event->category, categories) != 0;
    unsigned own_args = 0;
    for (size_t i = 0; i < reader->args.count; i++) {
        own_args += ct_name_among(names, reader->args.items[i].key, keys) != 0;
    }
    seen->most_own_args = own_args > seen->most_own_args ? own_args : seen->most_own_args;
}

/* The order of keys and the extension .pfw count two points each. Each other sign counts one, and
 * so does each of the tracer's own args in one event. */
static bool is_dftracer(const ct_event_reader *reader, const signs *seen)
{
    bool is_pfw = ct_extension_size(&(ct_format){.extensions = ".pfw"}, reader->importer->path) > 0;
    unsigned evidence = 2U * seen->has_own_key_order + 2U * is_pfw + seen->has_numbered_call +
                        seen->has_io_category + seen->most_own_args + !reader->has_commas;
    return !reader->has_wrapper && !seen->has_chrome_phase &&
           (seen->has_own_record || evidence >= ENOUGH_EVIDENCE);
}

/* Notes what a job needs in order to join files: the first host, and the first call. */
static void note_beginning(const ct_event_reader *reader, const signs *seen, ct_event_probe *probe)
{
    const ct_trace_event *event = &reader->event;
    const ct_raw_arg *host = ct_find_event_arg(reader, "hhash");
    probe->is_our_export |= event->host != CT_NO_LABEL;
    probe->is_newest |= event->has_numeric_phase;
    if (host && probe->host == 0) {
        ct_value hash = ct_value_in(reader->names, *host);
        probe->host = hash.type == CT_STRING ? ct_hash_string(hash.as.string, 0) : host->bits;
    }
    if (event->phase == 'X' && !seen->has_call) {
        probe->first_pid = event->pid;
        probe->begins_with_start = ct_name_is(reader->names, event->name, "start");
    }
}

static void read_first_events(ct_event_reader *reader, ct_event_probe *probe)
{
    signs seen = {0};
    int first = ct_json_peek(&reader->json);
    for (; probe->event_count < EVENTS_PROBED && ct_next_event(reader); probe->event_count++) {
        note_beginning(reader, &seen, probe);
        note_signs(reader, &seen);
    }
    /* The head of a file may end inside a record, and that is no damage. */
    bool is_valid = !reader->is_recovering || (reader->cut.count > 0 && reader->damaged.count == 1);
    probe->is_json = probe->event_count > 0 || reader->has_wrapper ||
                     ((first == '{' || first == '[') && is_valid);
    probe->is_dftracer = probe->event_count > 0 && is_dftracer(reader, &seen);
}

static ct_arg_use want_every_arg(void *context, ct_name key)
{
    (void)context;
    (void)key;
    return (ct_arg_use){.is_wanted = true};
}

ct_status ct_probe_events(ct_importer *importer, ct_event_probe *probe)
{
    /* A file that begins with a bracket is tried even if it does not look like text, since a killed
     * program can leave NULs after its trace. Any other must look like text, or we would find a
     * trace inside an archive. */
    ct_string head = importer->head;
    *probe = (ct_event_probe){0};
    if (head.size == 0 || (!ct_is_one_of(head.data[0], "{[") && !ct_looks_like_text(head))) {
        return CT_OK;
    }
    ct_scope scope;
    ct_names names = {.scope = &scope};
    ct_builder_options options = {importer->options->load.allocator, SIZE_MAX};
    ct_status status = ct_builder_new_private(&options, &names.builder, importer->error);
    if (status != CT_OK) {
        return status;
    }
    ct_scope_open(&scope, &names.builder->heap);
    ct_memory_source source = ct_source_of_memory(head.data, head.size);
    ct_event_reader reader;
    ct_event_reader_open(&reader, importer, &source.source, &names,
                         (ct_event_options){.classify_arg = want_every_arg});
    read_first_events(&reader, probe);
    ct_event_reader_close(&reader);
    status = ct_scope_close(&scope, importer->error);
    ct_builder_free(names.builder);
    return status;
}

ct_status ct_probe_file(ct_importer *importer, const char *path, ct_import_input *input,
                        ct_event_probe *probe)
{
    ct_status status = ct_import_input_open(input, path, ct_str(""), importer->error);
    importer->path = path;
    importer->head = status == CT_OK ? input->text_head : ct_str("");
    ct_status probed = ct_probe_events(importer, probe);
    return status == CT_ERR_MEMORY ? status : probed;
}
