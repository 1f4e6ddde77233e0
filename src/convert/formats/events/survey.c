#include "convert/formats/events/events.h"

#include "core/base/hash.h"
#include "core/base/value.h"
#include "text/guess.h"
#include "text/slices.h"

enum {
    EVENTS_SURVEYED = 64,
    ENOUGH_EVIDENCE = 3
};

/* What speaks for DFTracer. Chrome's traces can have any one of the weaker signs. */
typedef struct signs {
    bool has_own_record;
    bool has_own_layout;
    bool has_numbered_call;
    bool has_io_category;
    unsigned most_own_args; /* in one event */
} signs;

typedef struct surveyor {
    ct_event_survey *survey;
    ct_names names;
    ct_event_reader reader;
    bool has_seen_call;
    bool has_chrome_phase;
    signs signs;
} surveyor;

static bool is_one_of(const surveyor *work, ct_name name, const char *const *texts)
{
    while (*texts && !ct_name_is(&work->names, name, *texts)) {
        texts++;
    }
    return *texts != NULL;
}

/* The tracer has always written a call's keys in this order, and no other writer is known to. */
static bool has_tracers_layout(ct_string text)
{
    static const char *const keys[] = {
        "\"name\":", "\"cat\":", "\"pid\":", "\"tid\":", "\"ts\":", "\"dur\":", "\"ph\":"};
    size_t found = 0;
    for (; text.size > 0 && found < CT_COUNT_OF(keys); text = ct_after(text, 1)) {
        found += text.data[0] == '"' && ct_string_starts_with(text, ct_str(keys[found]));
    }
    return found == CT_COUNT_OF(keys);
}

static void note_signs(surveyor *work, const ct_trace_event *event)
{
    static const char *const records[] = {"HH", "FH", "SH", "PR", "CM", NULL};
    static const char *const categories[] = {"POSIX", "STDIO", NULL};
    static const char *const keys[] = {"hostname", "hhash", "fname", "fhash", "p_idx", NULL};
    signs *seen = &work->signs;
    seen->has_own_record |= event->has_numeric_phase ||
                            ct_name_is(&work->names, event->category, "dftracer") ||
                            (event->phase == 'M' && is_one_of(work, event->name, records));
    seen->has_own_layout = seen->has_own_layout || has_tracers_layout(event->text);
    seen->has_numbered_call |= event->phase == 'X' && event->has_id;
    seen->has_io_category |= is_one_of(work, event->category, categories);
    unsigned own_args = 0;
    for (size_t i = 0; i < event->arg_count; i++) {
        own_args += is_one_of(work, event->args[i].key, keys);
    }
    seen->most_own_args = own_args > seen->most_own_args ? own_args : seen->most_own_args;
}

static bool is_dftracer(const surveyor *work, const char *path)
{
    const signs *seen = &work->signs;
    bool is_named = ct_extension_size(&(ct_format){.extensions = ".pfw"}, path) > 0;
    unsigned evidence = 2U * seen->has_own_layout + 2U * is_named + seen->has_numbered_call +
                        seen->has_io_category + seen->most_own_args + !work->reader.has_commas;
    return work->survey->event_count > 0 && !work->reader.has_wrapper && !work->has_chrome_phase &&
           (seen->has_own_record || evidence >= ENOUGH_EVIDENCE);
}

static void note_event(surveyor *work, const ct_trace_event *event)
{
    ct_event_survey *survey = work->survey;
    const ct_raw_arg *host = ct_find_event_arg(event, &work->names, "hhash");
    survey->event_count++;
    survey->is_our_export |= event->host != CT_NO_LABEL;
    survey->is_newest |= event->has_numeric_phase;
    if (host && survey->host == 0) {
        survey->host = host->type == CT_STRING
                           ? ct_hash_string(ct_text_of(&work->names, (ct_name)host->bits), 0)
                           : host->bits;
    }
    if (event->phase == 'X' && !work->has_seen_call) {
        work->has_seen_call = true;
        survey->first_pid = event->pid;
        survey->begins_with_start = ct_name_is(&work->names, event->name, "start");
    }
    work->has_chrome_phase |= strchr("BEbeiI", event->phase) != NULL;
    note_signs(work, event);
}

static bool needs_every_arg(const ct_importer *importer, ct_string key)
{
    (void)importer;
    (void)key;
    return true;
}

static bool begins_with_bracket(ct_json *json)
{
    int first = ct_json_peek(json);
    return first == '{' || first == '[';
}

static void survey_head(surveyor *work)
{
    ct_event_survey *survey = work->survey;
    ct_event_reader *reader = &work->reader;
    bool has_bracket = begins_with_bracket(&reader->json);
    const ct_trace_event *event = NULL;
    while (survey->event_count < EVENTS_SURVEYED && (event = ct_next_event(reader)) != NULL) {
        note_event(work, event);
    }
    bool is_valid = !reader->is_recovering || (reader->cut.count > 0 && reader->damaged.count == 1);
    survey->is_json = survey->event_count > 0 || reader->has_wrapper || (has_bracket && is_valid);
    survey->is_dftracer = is_dftracer(work, reader->importer->path);
}

/* A killed job can leave NULs after its trace, but a trace inside an archive is not to be read. */
static bool may_be_json(ct_string head)
{
    return head.size > 0 &&
           (head.data[0] == '{' || head.data[0] == '[' || ct_looks_like_text(head));
}

ct_status ct_survey_events(ct_importer *importer, ct_event_survey *survey)
{
    *survey = (ct_event_survey){0};
    if (!may_be_json(importer->head)) {
        return CT_OK;
    }
    ct_builder *builder = NULL;
    ct_builder_options options = {importer->options->load.allocator, SIZE_MAX};
    ct_status status = ct_builder_new_private(&options, &builder, importer->error);
    if (status != CT_OK) {
        return status;
    }
    surveyor work = {.survey = survey, .names.builder = builder};
    ct_memory_source head = ct_source_of_memory(importer->head.data, importer->head.size);
    ct_event_reader_open(&work.reader, importer, &head.source, &work.names,
                         (ct_event_options){.needs_arg = needs_every_arg});
    survey_head(&work);
    status = ct_builder_status(builder, importer->error);
    if (work.reader.json.window.error.status == CT_ERR_MEMORY) {
        status = ct_json_status(&work.reader.json, importer->error);
    }
    ct_event_reader_close(&work.reader);
    ct_builder_free(builder);
    return status;
}

ct_status ct_survey_file(ct_importer *importer, const char *path, ct_feed *feed,
                         ct_event_survey *survey)
{
    ct_status status = ct_feed_open(feed, path, ct_str(""), importer->error);
    importer->path = path;
    importer->head = status == CT_OK ? feed->text_head : ct_str("");
    ct_status surveyed = ct_survey_events(importer, survey);
    return status == CT_ERR_MEMORY ? status : surveyed;
}
