/* The threads of a trace that is being imported: finding them while events are read, and at the end
 * giving them their keys and metadata, and nesting their spans into calls.
 *
 * A file labels threads and processes by numbers or by any text, such as "GPU 0". Text needs a
 * number that no real thread has, and we know those only at the end. So each thread records under a
 * provisional key, its position, until ct_trace_settle().
 *
 * A span is a call or a mark with its start and end, and its *hint* holds what else the file said
 * of it. Nesting a thread takes four steps: give the unfinished calls their ends, work out the
 * order of calls whose times tie, let the format revise the sorted spans, and hand them to the
 * builder.
 *
 * A *mark* is a node that takes no time. The *builder* makes the tree, and has a *recorder* that
 * holds each thread's spans. A *label* is a number of 32 bits, or CT_TEXT_LABEL plus the number of
 * an interned string, or CT_NO_LABEL. So `label <= UINT32_MAX` tests for a number. */
#include "convert/formats/events/trace.h"

#include "core/base/numbering.h"
#include "core/base/workers.h"
#include "core/format/lacks.h"
#include "core/io/file.h"
#include "core/record/recorder.h"
#include "text/slices.h"

#include <calltree/analyze.h>

enum {
    MOST_TIED_CALLEES = 64 /* that end_of_caller() skips, so that any input takes linear time */
};

/* ---- Finding threads ------------------------------------------------------------------------- */

/* A label takes 34 bits, which leaves 30 for the position of a host. */
static uint64_t process_key(uint32_t host, ct_event_label pid)
{
    return (uint64_t)host << 34 | pid;
}

static ct_trace_thread *add_thread(ct_trace *trace, uint32_t host, ct_event_label pid,
                                   ct_event_label tid)
{
    ct_heap *heap = trace->heap;
    size_t process = ct_map_get(&trace->process_by_label, host, pid);
    if (process == CT_MAP_ABSENT) {
        process = trace->processes.count;
        ct_trace_process added = {host, pid, .rank = CT_NO_LABEL, .parent = CT_NO_LABEL};
        if (!CT_APPEND(heap, &trace->processes, added) ||
            !ct_map_set(heap, &trace->process_by_label, host, pid, process)) {
            return NULL;
        }
    }
    size_t position = trace->threads.count;
    ct_trace_thread thread = {.process = (uint32_t)process, .tid = tid};
    thread.recorder =
        ct_builder_recorder(trace->importer->builder, (ct_thread_key){.tid = (uint32_t)position});
    if (!thread.recorder || !CT_APPEND(heap, &trace->threads, thread) ||
        !ct_map_set(heap, &trace->thread_by_label, process_key(host, pid), tid, position)) {
        ct_trace_fail_memory(trace);
        return NULL;
    }
    return CT_LAST(&trace->threads);
}

ct_trace_thread *ct_trace_find_thread(ct_trace *trace, uint32_t host, ct_event_label pid,
                                      ct_event_label tid)
{
    pid = pid == CT_NO_LABEL ? 0 : pid;
    tid = tid == CT_NO_LABEL ? pid : tid;
    size_t found = ct_map_get(&trace->thread_by_label, process_key(host, pid), tid);
    return found != CT_MAP_ABSENT ? &trace->threads.items[found]
                                  : add_thread(trace, host, pid, tid);
}

bool ct_trace_take_name(ct_trace *trace, ct_trace_thread *thread, const ct_event_reader *reader)
{
    ct_string kind = ct_text_of(&trace->names, reader->event.name);
    const ct_raw_arg *arg = ct_find_event_arg(reader, "name");
    bool has_text = arg && arg->type == CT_STRING;
    bool is_of_thread = ct_string_is(kind, "thread_name");
    if (is_of_thread || ct_string_is(kind, "process_name")) {
        ct_name *name = is_of_thread ? &thread->name : &ct_process_of(trace, thread)->name;
        *name = has_text ? (ct_name)arg->bits : *name;
        return true;
    }

    /* calltree's writers put a *lack entry*, which says why a tree is not the whole run, in an
     * event of the same form: the event's name is the key, and its arg "name" is the reason. */
    ct_arg entry = {kind, has_text ? ct_value_in(&trace->names, *arg) : ct_u64_value(0)};
    if (!has_text || !ct_is_lack_entry(&entry)) {
        return false;
    }
    ct_builder_add_entry(trace->importer->builder, entry);
    return true;
}

void ct_trace_keep_entry(ct_trace *trace, const ct_trace_thread *thread, bool is_of_process,
                         const char *prefix, ct_raw_arg arg)
{
    ct_trace_entry entry = {(size_t)(thread - trace->threads.items), is_of_process, prefix, arg};
    (void)CT_APPEND(trace->heap, &trace->entries, entry);
}

/* ---- Keys and metadata ----------------------------------------------------------------------- */

static void add_text(const ct_trace *trace, ct_recorder *recorder, const char *key, ct_name text)
{
    if (text != CT_NAME_EMPTY) {
        ct_recorder_add_metadata(recorder, key, ct_string_value(ct_text_of(&trace->names, text)));
    }
}

/* Records the name of a thread or a process under `name_key`. If its label is text, that text
 * serves as the name where there is none, and otherwise goes under `label_key`. */
static void add_names(const ct_trace *trace, ct_recorder *recorder, const char *name_key,
                      ct_name name, const char *label_key, ct_event_label label)
{
    ct_name text = label & CT_TEXT_LABEL ? (ct_name)label : CT_NAME_EMPTY;
    add_text(trace, recorder, name_key, name != CT_NAME_EMPTY ? name : text);
    add_text(trace, recorder, label_key, name != CT_NAME_EMPTY ? text : CT_NAME_EMPTY);
}

/* uftrace names thread 12 in an event that has the pid 12 and no tid, which we read as thread 12
 * of process 12. So a nameless thread takes the name of the thread whose pid and tid both equal
 * its tid, if that one has no spans of its own. */
static ct_name name_of_thread(const ct_trace *trace, const ct_trace_thread *thread)
{
    uint64_t key = process_key(ct_process_of(trace, thread)->host, thread->tid);
    size_t found = ct_map_get(&trace->thread_by_label, key, thread->tid);
    if (thread->name != CT_NAME_EMPTY || found == CT_MAP_ABSENT) {
        return thread->name;
    }
    const ct_trace_thread *namesake = &trace->threads.items[found];
    return namesake->hints.count == 0 ? namesake->name : CT_NAME_EMPTY;
}

static uint32_t number_for(ct_event_label label, ct_numbering *numbering)
{
    return label & CT_TEXT_LABEL ? ct_fresh_number(numbering) : (uint32_t)label;
}

/* Replaces a thread's provisional key by its real one, and adds its metadata. The first thread of
 * a process chooses the pid, and the others copy it. */
static void settle_thread(const ct_trace *trace, const ct_trace_thread *thread,
                          ct_numbering *numbering, ct_event_label file_rank)
{
    ct_trace_process *process = ct_process_of(trace, thread);
    ct_trace_host host = ct_host_of(trace, process);
    ct_recorder *recorder = thread->recorder;
    if (!process->first_recorder) {
        process->first_recorder = recorder;
        recorder->key.pid = number_for(process->pid, numbering);
    }
    recorder->key = (ct_thread_key){process->first_recorder->key.pid,
                                    number_for(thread->tid, numbering), host.number};
    add_names(trace, recorder, CT_KEY_THREAD_NAME, name_of_thread(trace, thread), "original_tid",
              thread->tid);
    add_names(trace, recorder, CT_KEY_PROCESS_NAME, process->name, "original_pid", process->pid);
    add_text(trace, recorder, CT_KEY_HOST_NAME, host.name);
    ct_event_label rank = process->rank <= UINT32_MAX ? process->rank : file_rank;
    if (rank <= UINT32_MAX) {
        ct_recorder_add_metadata(recorder, CT_KEY_RANK, ct_u64_value(rank));
    }
}

static void add_entries(ct_trace *trace)
{
    ct_buffer text = {.heap = trace->heap};
    for (size_t i = 0; i < trace->entries.count; i++) {
        const ct_trace_entry *entry = &trace->entries.items[i];
        const ct_trace_thread *thread = &trace->threads.items[entry->thread];
        ct_recorder *recorder =
            entry->is_of_process ? ct_process_of(trace, thread)->first_recorder : thread->recorder;
        ct_string key = ct_text_of(&trace->names, entry->arg.key);
        key = ct_join_texts(&text, ct_str(entry->prefix), "", key);
        if (key.data) {
            ct_recorder_add_entry(recorder, (ct_arg){key, ct_value_in(&trace->names, entry->arg)});
        }
    }
}

ct_event_label ct_rank_in_name(const char *path)
{
    const char *name = path ? strstr(path + ct_path_directory_size(path), "trace-") : NULL;
    if (!name) {
        return CT_NO_LABEL;
    }
    name += strlen("trace-");
    size_t digits = strspn(name, "0123456789");
    uint64_t rank = 0;
    bool is_rank = ct_parse_u64((ct_string){name, digits}, &rank) &&
                   strncmp(name + digits, "-of-", 4) == 0 && ct_is_digit(name[digits + 4]);
    return is_rank ? rank : CT_NO_LABEL;
}

/* The rank in the file's name, unless a process has shown that name to be wrong. */
static ct_event_label rank_by_name(const ct_trace *trace)
{
    ct_event_label named = ct_rank_in_name(trace->path);
    for (size_t i = 0; i < trace->processes.count; i++) {
        ct_event_label rank = trace->processes.items[i].rank;
        if (rank != CT_NO_LABEL && rank != named) {
            return CT_NO_LABEL;
        }
    }
    return named;
}

bool ct_trace_settle(ct_trace *trace, const ct_wrapper_fields *wrapper)
{
    ct_numbering numbering = {.heap = trace->heap, .next = CT_FIRST_FRESH_PID};
    for (size_t i = 0; i < trace->threads.count; i++) {
        const ct_trace_thread *thread = &trace->threads.items[i];
        (void)ct_reserve_number(&numbering, thread->tid);
        (void)ct_reserve_number(&numbering, ct_process_of(trace, thread)->pid);
    }
    if (!ct_scope_is_ok(trace->importer->scope)) {
        return false;
    }
    ct_settle_times(trace, wrapper);
    ct_event_label rank = wrapper->rank != CT_NO_LABEL ? wrapper->rank : rank_by_name(trace);
    for (size_t i = 0; i < trace->threads.count; i++) {
        if (trace->threads.items[i].hints.count > 0) {
            settle_thread(trace, &trace->threads.items[i], &numbering, rank);
        }
    }
    add_entries(trace);
    if (ct_find_name(&trace->names, CT_ARG_BYTES) != CT_NAME_EMPTY) {
        /* Neither format has a place for the unit of an arg. */
        ct_importer_set_arg_unit(trace->importer, ct_str(CT_ARG_BYTES), ct_str("bytes"));
    }
    return ct_scope_is_ok(trace->importer->scope);
}

/* ---- Calls without an end -------------------------------------------------------------------- */

typedef CT_ARRAY(const ct_kept_span *) span_stack;

/* The end of the innermost open span that began before `span`, or else the trace's latest time. A
 * span with the same start that comes later in the file is a callee, and is passed over. */
static uint64_t end_of_caller(const ct_trace *trace, const span_stack *open,
                              const ct_kept_span *span)
{
    for (size_t i = 0; i < open->count; i++) {
        const ct_kept_span *outer = open->items[open->count - 1 - i];
        if (outer->start < span->start || outer->order < span->order || i == MOST_TIED_CALLEES) {
            return outer->end;
        }
    }
    return trace->latest;
}

/* A call that never ended has had no length till now. It ends with its caller, or else at the
 * trace's latest time. */
static bool end_unfinished(const ct_trace *trace, const ct_sorted_spans *sorted)
{
    span_stack open = {0};
    for (size_t i = 0; i < sorted->count; i++) {
        size_t position = sorted->entries[i].item;
        ct_kept_span *span = &sorted->spans[position];
        while (open.count > 0 && (*CT_LAST(&open))->end <= span->start) {
            open.count--;
        }
        if (sorted->hints[position].traits & CT_SPAN_HAS_NO_END) {
            span->end = span->flags & CT_MARK ? span->end : end_of_caller(trace, &open, span);
        } else if (!CT_APPEND(trace->heap, &open, span)) {
            return false;
        }
    }
    ct_array_free(&open);
    return true;
}

/* ---- Ties ------------------------------------------------------------------------------------ */

/* Calls nest by time, but times can tie: two calls share an interval, or a call of no length lies
 * on another's edge. The order of the file and any depths then decide. We turn them into each
 * span's `order` and `end_order`, which say when it began and ended relative to the others. The
 * builder heeds those only in a tie. */

/* Whether a span that was written earlier lies inside `span`, as a direct or indirect callee.
 * Times decide if they can. If both start together and `earlier` has no length, or both have the
 * same times, the depths decide where both are known. A depth of 0 is unknown. */
static bool is_callee(const ct_kept_span *earlier, uint32_t earlier_depth, const ct_kept_span *span,
                      uint32_t depth)
{
    if (earlier->start != span->start || earlier->end > span->end) {
        return earlier->start > span->start && earlier->end <= span->end;
    }
    bool has_depths = earlier_depth != 0 && depth != 0;
    if (earlier->end == earlier->start) {
        return has_depths ? earlier_depth > depth : span->end > span->start;
    }
    return earlier->end < span->end || !has_depths || earlier_depth >= depth;
}

/* Calls were written as they ended, so a call's callees stand just before it. Its `end_order` is
 * its own position plus one. Its `order` is that of its first callee, or equals `end_order` if it
 * has none. So `order - 1` is where a subtree begins, and stepping back over whole subtrees keeps
 * this linear. */
static void order_by_return(ct_kept_span *spans, const ct_span_hint *hints, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        size_t first = i;
        while (first > 0 &&
               is_callee(&spans[first - 1], hints[first - 1].depth, &spans[i], hints[i].depth)) {
            first = spans[first - 1].order - 1;
        }
        spans[i].order = (uint32_t)first + 1;
        spans[i].end_order = (uint32_t)i + 1;
    }
}

/* Calls were written as they began, so a call has ended when another comes that is no deeper.
 * `clock` ticks at each begin and each end. The calls that have not ended form a linked stack:
 * `innermost` is the position of the top one plus one, or 0. Until a call ends, its `end_order`
 * holds the link to its caller. */
static void order_by_entry(ct_kept_span *spans, const ct_span_hint *hints, size_t count)
{
    uint32_t clock = 0;
    size_t innermost = 0;
    for (size_t i = 0; i <= count; i++) {
        uint32_t depth = i < count ? hints[i].depth : 1; /* the last round closes all */
        if (depth == 0) {
            spans[i].order = 0;
            spans[i].end_order = 0;
            continue;
        }
        while (innermost > 0 && hints[innermost - 1].depth >= depth) {
            ct_kept_span *closed = &spans[innermost - 1];
            innermost = closed->end_order;
            closed->end_order = ++clock;
        }
        if (i < count) {
            spans[i].order = ++clock;
            spans[i].end_order = (uint32_t)innermost;
            innermost = i + 1;
        }
    }
}

/* ---- Nesting --------------------------------------------------------------------------------- */

typedef struct nesting {
    const ct_trace *trace;
    ct_thread_reviser *revise;
    void *context;
    ct_span_order entries[CT_MOST_WORKERS]; /* for ct_spans_sort(), one for each worker */
} nesting;

static bool sort_spans(ct_heap *heap, ct_sorted_spans *sorted, ct_span_order *entries)
{
    bool is_sorted = ct_spans_sort(heap, &sorted->thread->recorder->spans, entries);
    sorted->entries = entries->items;
    return is_sorted;
}

static bool nest_thread(const nesting *work, ct_trace_thread *thread, ct_span_order *entries)
{
    ct_recorder *recorder = thread->recorder;
    ct_sorted_spans sorted = {thread, ct_spans_of(thread), thread->hints.items,
                              .count = thread->hints.count};
    if (thread->traits & CT_SPAN_HAS_NO_END && !(sort_spans(work->trace->heap, &sorted, entries) &&
                                                 end_unfinished(work->trace, &sorted))) {
        return false;
    }
    if (thread->order == CT_ORDER_OF_RETURN) {
        order_by_return(sorted.spans, sorted.hints, sorted.count);
    } else if (thread->order == CT_ORDER_OF_ENTRY) {
        order_by_entry(sorted.spans, sorted.hints, sorted.count);
    }
    if (!sort_spans(work->trace->heap, &sorted, entries) ||
        (work->revise && !work->revise(work->context, &sorted))) {
        return false;
    }
    entries->count = sorted.count; /* the reviser may have taken some out */
    ct_array_free(&thread->hints);

    /* A start and a duration that were each rounded can add up to a little past the caller's end,
     * so we allow a microsecond. `consumes` lets the spans' memory be freed while they are
     * nested. */
    ct_nesting_rules rules = {.slack = ct_trace_microsecond(work->trace), .consumes = true};
    bool is_nested = (!sorted.has_moved || ct_spans_sort_again(&recorder->spans, entries)) &&
                     ct_spans_nest_sorted(&recorder->spans, entries, rules, &recorder->writer);
    recorder->node_count = recorder->writer.node_count;
    ct_recorder_free_spans_and_stacks(recorder);
    return is_nested;
}

static ct_status nest_task(void *context, size_t task, unsigned worker, ct_error *error)
{
    nesting *work = context;
    ct_trace_thread *thread = &work->trace->threads.items[task];
    bool is_nested = thread->hints.count == 0 || nest_thread(work, thread, &work->entries[worker]);
    return is_nested ? CT_OK : ct_heap_fail(work->trace->heap, error);
}

bool ct_trace_nest(ct_trace *trace, ct_thread_reviser *revise, void *context)
{
    ct_scope *scope = trace->importer->scope;
    nesting work = {trace, revise, context, {{0}}};
    unsigned workers = ct_import_input_threads(trace->importer->input);
    ct_tasks tasks = {trace->threads.count, workers, nest_task, NULL, &work};
    return ct_scope_check(scope, ct_run_tasks(&tasks, ct_scope_error(scope)));
}
