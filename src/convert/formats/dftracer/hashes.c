#include "convert/formats/dftracer/parts.h"

#include "convert/formats/dftracer/neighbours.h"

#include <zlib.h>

/* In `host_by_label`, beside the roles of hashes and names. */
enum {
    NUMBER_OF_HOST = 0
};

void ct_hashes_open(ct_hashes *hashes, ct_timeline *timeline)
{
    ct_heap *heap = timeline->importer->heap;
    *hashes = (ct_hashes){
        .timeline = timeline,
        .meanings = {timeline->importer, &timeline->names, {.heap = heap}},
        .name_by_hash.heap = heap,
        .host_by_label.heap = heap,
        .host_by_pid.heap = heap,
        .latest_host = CT_NO_HOST,
    };
}

void ct_hashes_close(ct_hashes *hashes)
{
    ct_buffer_free(&hashes->meanings.known);
    ct_map_free(&hashes->name_by_hash);
    ct_map_free(&hashes->host_by_label);
    ct_map_free(&hashes->host_by_pid);
}

/* ---- Hosts ----------------------------------------------------------------------------------- */

static uint64_t kind_of(ct_arg_role role, ct_type type)
{
    return (uint64_t)role << 8 | (uint64_t)type;
}

static size_t known_host(const ct_hashes *hashes, ct_arg_role role, ct_raw_arg label)
{
    return ct_map_get(&hashes->host_by_label, kind_of(role, label.type), label.bits);
}

/* The first host takes over the events that came before any was named. */
static size_t add_host(ct_hashes *hashes, uint32_t number)
{
    ct_timeline *timeline = hashes->timeline;
    ct_timeline_host host = {.number = number};
    timeline->hosts.size = hashes->host_by_label.count == 0 ? 0 : timeline->hosts.size;
    if (!ct_names_append(&timeline->names, &timeline->hosts, &host, sizeof host)) {
        return 0;
    }
    return timeline->hosts.size / sizeof host - 1;
}

/* So a host has one number in all of a job's files, however they are merged. */
static uint32_t checksum(ct_string text)
{
    return (uint32_t)crc32(0, (const Bytef *)text.data, (uInt)text.size) & INT32_MAX;
}

static size_t add_labelled_host(ct_hashes *hashes, ct_raw_arg label)
{
    ct_names *names = &hashes->timeline->names;
    uint32_t number = checksum(ct_text_of(names, ct_spell_hash(names, label)));
    while (ct_map_get(&hashes->host_by_label, NUMBER_OF_HOST, number) != CT_MAP_ABSENT) {
        number++;
    }
    size_t host = add_host(hashes, number);
    ct_names_put(&hashes->timeline->names, &hashes->host_by_label, NUMBER_OF_HOST, number, host);
    return host;
}

uint32_t ct_find_numbered_host(ct_hashes *hashes, uint32_t number)
{
    hashes->has_given_numbers = true;
    size_t host = ct_map_get(&hashes->host_by_label, NUMBER_OF_HOST, number);
    if (host == CT_MAP_ABSENT) {
        host = add_host(hashes, number);
        ct_names_put(&hashes->timeline->names, &hashes->host_by_label, NUMBER_OF_HOST, number,
                     host);
    }
    return (uint32_t)host;
}

static size_t find_labelled_host(ct_hashes *hashes, ct_arg_role role, ct_raw_arg label)
{
    size_t host = known_host(hashes, role, label);
    if (host == CT_MAP_ABSENT) {
        host = add_labelled_host(hashes, label);
        ct_names_put(&hashes->timeline->names, &hashes->host_by_label, kind_of(role, label.type),
                     label.bits, host);
        if (role == CT_ROLE_HOST_NAME && label.type == CT_STRING) {
            ct_timeline_host_at(hashes->timeline, host)->name = (ct_name)label.bits;
        } else if (role == CT_ROLE_HOST_HASH) {
            ct_timeline_host_at(hashes->timeline, host)->hash =
                ct_spell_hash(&hashes->timeline->names, label);
        }
    }
    return host;
}

uint32_t ct_find_host(ct_hashes *hashes, ct_raw_arg label, ct_frame_header pid)
{
    const ct_raw_arg *latest = &hashes->latest_label;
    if (hashes->latest_host != CT_NO_HOST && pid == hashes->latest_pid &&
        (label.key == 0 ||
         (label.key == latest->key && label.type == latest->type && label.bits == latest->bits))) {
        return hashes->latest_host;
    }
    size_t host = ct_map_get(&hashes->host_by_pid, pid, 0);
    if (label.key != 0) {
        host = find_labelled_host(
            hashes, (ct_arg_role)ct_meaning_of(&hashes->meanings, label.key).role, label);
        ct_names_put(&hashes->timeline->names, &hashes->host_by_pid, pid, 0, host);
    }
    hashes->latest_label = label;
    hashes->latest_pid = pid;
    hashes->latest_host = host == CT_MAP_ABSENT ? 0 : (uint32_t)host;
    return hashes->latest_host;
}

/* A host's hash and its name stand for the same one, whichever was seen first. */
static void name_host(ct_hashes *hashes, ct_raw_arg hash, ct_name name)
{
    ct_raw_arg text = {0, CT_STRING, name};
    size_t host = known_host(hashes, CT_ROLE_HOST_HASH, hash);
    if (host == CT_MAP_ABSENT) {
        host = find_labelled_host(hashes, CT_ROLE_HOST_NAME, text);
    }
    ct_timeline_host_at(hashes->timeline, host)->name = name;
    ct_timeline_host_at(hashes->timeline, host)->hash =
        ct_spell_hash(&hashes->timeline->names, hash);
    ct_names_put(&hashes->timeline->names, &hashes->host_by_label,
                 kind_of(CT_ROLE_HOST_HASH, hash.type), hash.bits, host);
    ct_names_put(&hashes->timeline->names, &hashes->host_by_label,
                 kind_of(CT_ROLE_HOST_NAME, CT_STRING), name, host);
}

/* ---- Hashes ---------------------------------------------------------------------------------- */

static void define_spelling(ct_hashes *hashes, ct_arg_role role, ct_raw_arg hash, ct_name name)
{
    hashes->latest_resolved[role].name = CT_NAME_EMPTY;
    ct_names_put(&hashes->timeline->names, &hashes->name_by_hash, kind_of(role, hash.type),
                 hash.bits, name);
    if (role == CT_ROLE_HOST_HASH) {
        name_host(hashes, hash, name);
    }
}

/* A number as a string, or a string of digits as a number; else the hash itself. */
static ct_raw_arg other_spelling(ct_names *names, ct_raw_arg hash)
{
    uint64_t number = 0;
    if (hash.type == CT_U64) {
        return (ct_raw_arg){0, CT_STRING, ct_spell_hash(names, hash)};
    }
    bool is_number =
        hash.type == CT_STRING && ct_parse_u64(ct_text_of(names, (ct_name)hash.bits), &number);
    return is_number ? (ct_raw_arg){0, CT_U64, number} : hash;
}

/* Only a hash's text counts, so it is found whether or not it is quoted. */
void ct_define_hash(ct_hashes *hashes, ct_arg_role role, ct_raw_arg hash, ct_name name)
{
    ct_raw_arg other = other_spelling(&hashes->timeline->names, hash);
    bool is_other_in_use = known_host(hashes, role, other) != CT_MAP_ABSENT;
    define_spelling(hashes, role, is_other_in_use ? other : hash, name);
    define_spelling(hashes, role, is_other_in_use ? hash : other, name);
}

static inline bool resolve(ct_hashes *hashes, ct_meaning meaning, ct_raw_arg *arg)
{
    ct_resolved_hash *latest = &hashes->latest_resolved[meaning.role];
    size_t name = latest->name;
    if (name == CT_NAME_EMPTY || latest->bits != arg->bits || latest->type != arg->type) {
        name = ct_map_get(&hashes->name_by_hash, kind_of((ct_arg_role)meaning.role, arg->type),
                          arg->bits);
    }
    if (name == CT_MAP_ABSENT || arg->type == CT_BOOL) {
        return false;
    }
    *latest = (ct_resolved_hash){arg->bits, arg->type, (ct_name)name};
    *arg = (ct_raw_arg){meaning.resolved, CT_STRING, name};
    return true;
}

void ct_resolve_args(ct_hashes *hashes, ct_trace_event *event, ct_arg_facts *facts)
{
    bool keeps_all = event->phase != 'X';
    size_t kept = 0;
    facts->roles = 0;
    for (size_t i = 0; i < event->arg_count; i++) {
        ct_raw_arg arg = {event->args[i].key, event->args[i].type, event->args[i].bits};
        ct_meaning meaning = ct_meaning_of(&hashes->meanings, arg.key);
        if (meaning.role != CT_ROLE_PLAIN) {
            facts->roles |= 1U << meaning.role;
            facts->args[meaning.role] = arg;
        }
        if (!meaning.is_wanted && !keeps_all) {
            continue;
        }
        if (meaning.role >= CT_ROLE_HOST_HASH && !resolve(hashes, meaning, &arg)) {
            hashes->has_unresolved |= meaning.is_wanted && event->phase != 'M';
        }
        event->args[kept++] = arg;
    }
    event->arg_count = kept;
}

/* ---- Settling -------------------------------------------------------------------------------- */

typedef struct late_pass {
    ct_hashes *hashes;
    ct_process_label parent; /* of the file's first process that names one */
    ct_map asked;
} late_pass;

static ct_name ask_for(late_pass *pass, ct_hash_kind kind, ct_name hash)
{
    ct_timeline *timeline = pass->hashes->timeline;
    size_t name = ct_map_get(&pass->asked, kind, hash);
    if (name == CT_MAP_ABSENT) {
        name = ct_ask_for_hash(timeline->importer, &timeline->names, pass->parent, kind,
                               ct_text_of(&timeline->names, hash));
        ct_names_put(&timeline->names, &pass->asked, kind, hash, name);
    }
    return (ct_name)name;
}

/* A `cwd` that is a path has been resolved already, and one that is not wanted is not worth it. */
static bool is_worth_asking(const ct_timeline *timeline, ct_meaning meaning, ct_raw_arg arg)
{
    bool is_path =
        arg.type == CT_STRING && strchr(ct_text_of(&timeline->names, (ct_name)arg.bits).data, '/');
    return timeline->importer->neighbours && meaning.is_wanted && !is_path &&
           (arg.type == CT_STRING || arg.type == CT_U64);
}

static void resolve_late(void *context, const ct_kept_span *span, ct_raw_arg *arg)
{
    (void)span;
    late_pass *pass = context;
    ct_timeline *timeline = pass->hashes->timeline;
    ct_meaning meaning = ct_meaning_of(&pass->hashes->meanings, arg->key);
    if (meaning.role < CT_ROLE_HOST_HASH || resolve(pass->hashes, meaning, arg) ||
        !is_worth_asking(timeline, meaning, *arg)) {
        return;
    }
    ct_name name = ask_for(pass, (ct_hash_kind)(meaning.role - CT_ROLE_HOST_HASH),
                           ct_spell_hash(&timeline->names, *arg));
    if (name != CT_NAME_EMPTY) {
        *arg = (ct_raw_arg){meaning.resolved, CT_STRING, name};
    }
}

static ct_process_label first_parent(const ct_timeline *timeline)
{
    const ct_timeline_process *processes = ct_buffer_items(&timeline->processes);
    for (size_t i = 0; i < timeline->processes.size / sizeof *processes; i++) {
        if (processes[i].parent != CT_NO_LABEL) {
            ct_name host = ct_timeline_host_at(timeline, processes[i].host)->hash;
            return (ct_process_label){ct_text_of(&timeline->names, host), processes[i].parent};
        }
    }
    return (ct_process_label){ct_str(""), CT_NO_LABEL};
}

void ct_hashes_settle(ct_hashes *hashes)
{
    ct_timeline *timeline = hashes->timeline;
    late_pass pass = {hashes, first_parent(timeline), {.heap = timeline->importer->heap}};
    if (hashes->has_unresolved) {
        ct_timeline_edit_args(timeline, resolve_late, &pass);
    }
    /* A host that was numbered by its hash must not depend on where its name stood. */
    for (size_t i = 0; i < timeline->hosts.size / sizeof(ct_timeline_host); i++) {
        ct_timeline_host *host = ct_timeline_host_at(timeline, i);
        if (host->name == CT_NAME_EMPTY && host->hash != CT_NAME_EMPTY) {
            host->name = ask_for(&pass, CT_HOST_HASH, host->hash);
        }
        uint32_t number = checksum(ct_text_of(&timeline->names, host->name));
        if (host->name != CT_NAME_EMPTY && !hashes->has_given_numbers &&
            ct_map_get(&hashes->host_by_label, NUMBER_OF_HOST, number) == CT_MAP_ABSENT) {
            ct_names_put(&hashes->timeline->names, &hashes->host_by_label, NUMBER_OF_HOST, number,
                         i);
            host->number = number;
        }
    }
    ct_map_free(&pass.asked);
}
