#include "convert/formats/events/events.h"

#include "core/base/numbering.h"
#include "core/format/lacks.h"
#include "core/io/path.h"
#include "text/slices.h"

#include <calltree/analyze.h>

static size_t find_process(ct_timeline *timeline, uint32_t host, ct_frame_header pid)
{
    size_t found = ct_map_get(&timeline->process_by_label, host, pid);
    if (found != CT_MAP_ABSENT) {
        return found;
    }
    ct_timeline_process process = {
        .host = host, .pid = pid, .rank = CT_NO_LABEL, .parent = CT_NO_LABEL};
    found = timeline->processes.size / sizeof process;
    bool is_added = ct_buffer_append(&timeline->processes, &process, sizeof process) &&
                    ct_map_put(&timeline->process_by_label, host, pid, found);
    return is_added ? found : CT_MAP_ABSENT;
}

/* A pid takes 34 bits, which leaves 30 for the position of its host. */
static uint64_t process_key(uint32_t host, ct_frame_header pid)
{
    return (uint64_t)host << 34 | pid;
}

static size_t add_thread(ct_timeline *timeline, uint32_t host, ct_frame_header pid,
                         ct_frame_header tid)
{
    size_t position = ct_timeline_thread_count(timeline);
    size_t process = find_process(timeline, host, pid);
    ct_thread_key provisional = {.tid = (uint32_t)position};
    ct_timeline_thread thread = {
        .process = (uint32_t)process,
        .tid = tid,
        .recorder = ct_builder_recorder(timeline->importer->builder, provisional),
        .hints.heap = timeline->importer->heap,
    };
    if (process == CT_MAP_ABSENT || !thread.recorder ||
        !ct_buffer_append(&timeline->threads, &thread, sizeof thread) ||
        !ct_map_put(&timeline->thread_by_label, process_key(host, pid), tid, position)) {
        ct_names_fail_memory(&timeline->names);
        return CT_MAP_ABSENT;
    }
    return position;
}

size_t ct_timeline_find_thread(ct_timeline *timeline, uint32_t host, ct_frame_header pid,
                               ct_frame_header tid)
{
    pid = pid == CT_NO_LABEL ? 0 : pid;
    tid = tid == CT_NO_LABEL ? pid : tid;
    size_t found = ct_map_get(&timeline->thread_by_label, process_key(host, pid), tid);
    return found != CT_MAP_ABSENT ? found : add_thread(timeline, host, pid, tid);
}

typedef struct kept_entry {
    size_t thread;
    bool is_of_process;
    const char *prefix;
    ct_raw_arg entry;
} kept_entry;

void ct_timeline_keep_entry(ct_timeline *timeline, size_t thread, bool is_of_process,
                            const char *prefix, ct_raw_arg entry)
{
    kept_entry kept = {thread, is_of_process, prefix, entry};
    ct_names_append(&timeline->names, &timeline->entries, &kept, sizeof kept);
}

static void add_entry(ct_timeline *timeline, const kept_entry *kept, ct_buffer *key)
{
    ct_names *names = &timeline->names;
    ct_string text = ct_text_of(names, kept->entry.key);
    ct_arg entry = {.key = ct_join_texts(key, ct_str(kept->prefix), "", text)};
    if (!entry.key.data) {
        ct_names_fail_memory(names);
        return;
    }
    ct_value_set_bits(&entry.value, kept->entry.type, kept->entry.bits);
    if (kept->entry.type == CT_STRING) {
        entry.value = ct_string_value(ct_text_of(names, (ct_name)kept->entry.bits));
    }
    ct_recorder_add_entry(kept->is_of_process
                              ? ct_timeline_process_of(timeline, kept->thread)->first_recorder
                              : ct_timeline_thread_at(timeline, kept->thread)->recorder,
                          entry);
}

static void add_entries(ct_timeline *timeline)
{
    const kept_entry *all = ct_buffer_items(&timeline->entries);
    ct_buffer key = {.heap = timeline->entries.heap};
    for (size_t i = 0; i < timeline->entries.size / sizeof *all; i++) {
        add_entry(timeline, &all[i], &key);
    }
    ct_buffer_free(&key);
}

bool ct_timeline_take_name(ct_timeline *timeline, size_t thread, const ct_trace_event *event)
{
    ct_string kind = ct_text_of(&timeline->names, event->name);
    const ct_raw_arg *arg = ct_find_event_arg(event, &timeline->names, "name");
    bool has_text = arg && arg->type == CT_STRING;
    ct_arg entry = {kind, ct_string_value(ct_text_of(&timeline->names, has_text ? (ct_name)arg->bits
                                                                                : CT_NAME_EMPTY))};
    if (has_text && ct_is_lack_entry(&entry)) {
        ct_builder_add_entry(timeline->importer->builder, entry);
        return true;
    }
    ct_name *name = NULL;
    if (ct_string_is(kind, "thread_name")) {
        name = &ct_timeline_thread_at(timeline, thread)->name;
    } else if (ct_string_is(kind, "process_name")) {
        name = &ct_timeline_process_of(timeline, thread)->name;
    } else {
        return false;
    }
    if (has_text) {
        *name = (ct_name)arg->bits;
    }
    return true;
}

static void add_text(const ct_timeline *timeline, ct_recorder *recorder, const char *key,
                     ct_name text)
{
    if (text != CT_NAME_EMPTY) {
        ct_recorder_add_metadata(recorder, key,
                                 ct_string_value(ct_text_of(&timeline->names, text)));
    }
}

/* A label that was not a number serves as the name, or else is kept beside it. */
static void add_names(const ct_timeline *timeline, ct_recorder *recorder, const char *name_key,
                      ct_name name, const char *label_key, ct_frame_header label)
{
    ct_name text = label & CT_TEXT_LABEL ? (ct_name)label : CT_NAME_EMPTY;
    add_text(timeline, recorder, name_key, name != CT_NAME_EMPTY ? name : text);
    add_text(timeline, recorder, label_key, name != CT_NAME_EMPTY ? text : CT_NAME_EMPTY);
}

/* uftrace names a thread as if it were a process, in an event that has no tid. */
static ct_name name_of_thread(const ct_timeline *timeline, size_t index)
{
    const ct_timeline_thread *thread = ct_timeline_thread_at(timeline, index);
    uint64_t key = process_key(ct_timeline_process_of(timeline, index)->host, thread->tid);
    size_t namesake = ct_map_get(&timeline->thread_by_label, key, thread->tid);
    if (thread->name != CT_NAME_EMPTY || namesake == CT_MAP_ABSENT) {
        return thread->name;
    }
    const ct_timeline_thread *other = ct_timeline_thread_at(timeline, namesake);
    return other->recorder->node_count == 0 ? other->name : CT_NAME_EMPTY;
}

static void settle_thread(const ct_timeline *timeline, size_t index, ct_numbering *numbering,
                          ct_frame_header rank)
{
    const ct_timeline_thread *thread = ct_timeline_thread_at(timeline, index);
    ct_timeline_process *process = ct_timeline_process_of(timeline, index);
    const ct_timeline_host *host = ct_timeline_host_at(timeline, process->host);
    ct_recorder *recorder = thread->recorder;
    if (!process->first_recorder) {
        process->first_recorder = recorder;
        process->number =
            process->pid & CT_TEXT_LABEL ? ct_fresh_number(numbering) : (uint32_t)process->pid;
    }
    uint32_t tid = thread->tid & CT_TEXT_LABEL ? ct_fresh_number(numbering) : (uint32_t)thread->tid;
    recorder->key = (ct_thread_key){process->number, tid, host->number};

    add_names(timeline, recorder, CT_KEY_THREAD_NAME, name_of_thread(timeline, index),
              "original_tid", thread->tid);
    add_names(timeline, recorder, CT_KEY_PROCESS_NAME, process->name, "original_pid", process->pid);
    add_text(timeline, recorder, CT_KEY_HOST_NAME, host->name);
    rank = process->rank <= UINT32_MAX ? process->rank : rank;
    if (rank <= UINT32_MAX) {
        ct_recorder_add_metadata(recorder, CT_KEY_RANK, ct_u64_value(rank));
    }
}

/* Neither format has a place for the unit of an arg. */
static void describe_bytes(const ct_timeline *timeline)
{
    const ct_string_table *strings = &timeline->names.builder->strings;
    ct_string key = ct_str(CT_ARG_BYTES);
    if (ct_string_set_find(&strings->set, key, ct_string_table_hash(strings, key))) {
        ct_importer_set_arg_unit(timeline->importer, key, ct_str("bytes"));
    }
}

ct_frame_header ct_rank_in_name(const char *path)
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

/* The rank of the processes that have none of their own. A record outweighs the file's name. */
static ct_frame_header rank_of_file(const ct_timeline *timeline, const ct_trace_facts *facts)
{
    if (facts->rank != CT_NO_LABEL) {
        return facts->rank;
    }
    const ct_timeline_process *processes = ct_buffer_items(&timeline->processes);
    ct_frame_header named = ct_rank_in_name(timeline->path);
    for (size_t i = 0; i < timeline->processes.size / sizeof *processes; i++) {
        if (processes[i].rank != CT_NO_LABEL && processes[i].rank != named) {
            return CT_NO_LABEL;
        }
    }
    return named;
}

void ct_timeline_settle(ct_timeline *timeline, const ct_trace_facts *facts)
{
    if (timeline->names.has_failed) {
        return;
    }
    ct_settle_times(timeline, facts);
    ct_frame_header rank = rank_of_file(timeline, facts);
    ct_numbering numbering = {.taken.heap = timeline->importer->heap, .next = CT_FIRST_FRESH_PID};
    size_t count = ct_timeline_thread_count(timeline);
    for (size_t i = 0; i < count; i++) {
        if (!ct_reserve_number(&numbering, ct_timeline_thread_at(timeline, i)->tid) ||
            !ct_reserve_number(&numbering, ct_timeline_process_of(timeline, i)->pid)) {
            ct_names_fail_memory(&timeline->names);
        }
    }
    for (size_t i = 0; i < count; i++) {
        if (ct_timeline_thread_at(timeline, i)->recorder->node_count > 0) {
            settle_thread(timeline, i, &numbering, rank);
        }
    }
    ct_map_free(&numbering.taken);
    add_entries(timeline);
    describe_bytes(timeline);
}
