/* What the strings of a DFTracer trace stand for: keys with a meaning, the names of calls that move
 * bytes, hashes and hosts. All but the hosts are in one table, with a ct_meaning for each interned
 * string, so that no event needs to compare text. A key with a meaning gets a *tag*, under which
 * the reader of events then files its arg.
 *
 * The tracer writes a hash in place of each host, path and command, and defines it in a record:
 *
 *     {"name":"FH","ph":"M","args":{"name":"/data/a","value":"9f3c"}}
 *     {"name":"read","ph":"X",...,"args":{"fhash":"9f3c"}}          gives fname="/data/a"
 *
 * A hash that is defined before its use is resolved at once. Any other stays in the span's args
 * until the file ends. We then look again, and ask the job's other files (neighbours.c).
 *
 * A *span* is a call or a mark that has been stored but not yet nested, and a *job* is all the
 * inputs of one command. A ct_name is the number of an interned string. */
#include "convert/formats/dftracer/dftracer.h"

#include "text/slices.h"

#include <calltree/analyze.h>
#include <zlib.h>

#define HASH_SUFFIX "_hash"

enum {
    HOST_NUMBER = 0 /* stands in place of a tag, in the keys of `host_by_label` */
};

/* ---- Keys and names -------------------------------------------------------------------------- */

/* Returns the tag of an arg's key, or 0. Sets `*resolved` to the key that the arg gets once its
 * hash is replaced, such as "fname" for "fhash". Those are the keys of the oldest tracers, which
 * wrote no hashes. */
static unsigned tag_of(ct_string key, ct_string *resolved)
{
    static const struct {
        const char *key;
        unsigned tag;
        const char *resolved;
    } known[] = {
        {"hhash", CT_HOST_HASH, "hostname"}, {"fhash", CT_FILE_HASH, "fname"},
        {"cwd", CT_FILE_HASH, NULL},         {"cmd_hash", CT_TEXT_HASH, "cmd"},
        {"exec_hash", CT_TEXT_HASH, "exec"}, {"hostname", CT_TAG_HOST_NAME, NULL},
        {"level", CT_TAG_LEVEL, NULL},       {"ret", CT_TAG_RESULT, NULL},
        {"size", CT_TAG_ITEM_SIZE, NULL},    {CT_ARG_BYTES, CT_TAG_BYTES, NULL},
        {"tid", CT_TAG_CALLER, NULL},        {"ppid", CT_TAG_PARENT, NULL},
        {"device_id", CT_TAG_DEVICE, NULL},  {"stream_id", CT_TAG_STREAM, NULL},
        {"agent_id", CT_TAG_AGENT, NULL},    {"queue_id", CT_TAG_QUEUE, NULL},
        {"cfg", CT_TAG_SETTINGS, NULL},      {"cfg.time_metric", CT_TAG_TIME_METRIC, NULL},
    };
    *resolved = key;
    for (size_t i = 0; i < CT_COUNT_OF(known); i++) {
        if (ct_string_is(key, known[i].key)) {
            *resolved = known[i].resolved ? ct_str(known[i].resolved) : key;
            return known[i].tag;
        }
    }
    if (ct_string_ends_with(key, ct_str(HASH_SUFFIX))) {
        resolved->size -= strlen(HASH_SUFFIX);
        return CT_FILE_HASH;
    }
    return 0;
}

/* What the result of the function `name` counts. It accepts names such as read, pwritev64 and
 * fread_unlocked, but not readdir or readlink. The endings are taken off in turn, and "v" is
 * listed twice because it may stand before or after "64". */
static ct_transfer transfer_of(ct_string name)
{
    static const char *const endings[] = {"v", "64", "v", "2", "_unlocked", "_chk"};
    (void)ct_take_prefix(&name, "__");
    ct_transfer transfer = ct_take_prefix(&name, "f") ? CT_MOVES_ITEMS : CT_MOVES_BYTES;
    (void)ct_take_prefix(&name, "p");
    bool moves_data = ct_take_prefix(&name, "read") || ct_take_prefix(&name, "write");
    for (size_t i = 0; i < CT_COUNT_OF(endings); i++) {
        (void)ct_take_prefix(&name, endings[i]);
    }
    return moves_data && name.size == 0 ? transfer : CT_MOVES_NOTHING;
}

/* Whether the caller will use the arg CT_ARG_BYTES. ct_importer_wants_arg() says yes to every key
 * that begins with "ct.", but this arg costs time to work out, so we check more strictly. */
static bool wants_bytes(const ct_importer *importer)
{
    const ct_scan_options *scan_options = importer->scan_options;
    const char *weight = importer->options->weight;
    bool is_wanted = !scan_options || !scan_options->limits_args ||
                     (weight && strcmp(weight, CT_ARG_BYTES) == 0);
    for (size_t i = 0; !is_wanted && i < scan_options->arg_count; i++) {
        is_wanted = strcmp(scan_options->args[i], CT_ARG_BYTES) == 0;
    }
    return is_wanted;
}

/* The table's entry for a string. The table grows as needed, with zeroed entries. */
static ct_meaning *entry_for(ct_meanings *meanings, ct_name name)
{
    size_t count = meanings->by_name.count;
    bool has_entry =
        name < count || CT_EXTEND(meanings->trace->heap, &meanings->by_name, name + 1 - count);
    return has_entry ? &meanings->by_name.items[name] : &meanings->spare;
}

/* A key loses its tag if nothing will come of it, so that its values need not be parsed. */
static CT_NEVER_INLINE void learn_meaning(ct_trace *trace, ct_name name, ct_meaning *meaning)
{
    const ct_importer *importer = trace->importer;
    ct_string text = ct_text_of(&trace->names, name);
    ct_string resolved;
    unsigned tag = tag_of(text, &resolved);
    bool is_wanted =
        ct_importer_wants_arg(importer, text) || ct_importer_wants_arg(importer, resolved);
    if (((tag == CT_TAG_RESULT || tag == CT_TAG_ITEM_SIZE) && !wants_bytes(importer)) ||
        ((tag == CT_FILE_HASH || tag == CT_TEXT_HASH) && !is_wanted)) {
        tag = 0;
    }
    meaning->is_known = true;
    meaning->use = (ct_arg_use){(uint8_t)tag, is_wanted};
    meaning->transfer = (uint8_t)transfer_of(text);
    meaning->resolved = ct_name_of(&trace->names, resolved);
}

const ct_meaning *ct_meaning_of(ct_meanings *meanings, ct_name name)
{
    ct_meaning *meaning = entry_for(meanings, name);
    if (CT_UNLIKELY(!meaning->is_known)) {
        learn_meaning(meanings->trace, name, meaning);
    }
    return meaning;
}

/* Does what ct_spell_hash() does, but formats each number only once. */
static ct_name text_of_hash(ct_meanings *meanings, ct_raw_arg hash)
{
    size_t text = hash.type == CT_STRING ? (size_t)hash.bits
                                         : ct_map_get(&meanings->text_by_number, hash.bits, 0);
    if (text == CT_MAP_ABSENT) {
        text = ct_spell_hash(&meanings->trace->names, hash);
        (void)ct_map_set(meanings->trace->heap, &meanings->text_by_number, hash.bits, 0, text);
    }
    return (ct_name)text;
}

/* ---- Hosts ----------------------------------------------------------------------------------- */

/* Finds a host by a tag and a label, or else adds `added`. The first host takes over the events
 * that came before any was named, since those have the position 0. */
static uint32_t find_or_add_host(ct_meanings *meanings, unsigned tag, uint64_t label,
                                 ct_trace_host added)
{
    ct_trace *trace = meanings->trace;
    size_t host = ct_map_get(&meanings->host_by_label, tag, label);
    if (host == CT_MAP_ABSENT && CT_APPEND(trace->heap, &trace->hosts, added)) {
        host = trace->hosts.count - 1;
        (void)ct_map_set(trace->heap, &meanings->host_by_label, tag, label, host);
    }
    return host != CT_MAP_ABSENT ? (uint32_t)host : 0;
}

uint32_t ct_find_numbered_host(ct_meanings *meanings, uint32_t number, ct_name name)
{
    return find_or_add_host(meanings, HOST_NUMBER, number,
                            (ct_trace_host){number, name, .has_given_number = true});
}

uint32_t ct_find_host(ct_meanings *meanings, unsigned tag, const ct_raw_arg *label,
                      ct_event_label pid)
{
    const ct_raw_arg *latest = &meanings->latest_label;
    if (pid == meanings->latest_pid &&
        (!label ||
         (tag == latest->key && label->type == latest->type && label->bits == latest->bits))) {
        return meanings->latest_host;
    }
    size_t host = ct_map_get(&meanings->host_by_pid, pid, 0);
    if (label) {
        ct_name text = text_of_hash(meanings, *label);
        host = find_or_add_host(meanings, tag, text,
                                tag == CT_HOST_HASH ? (ct_trace_host){.hash = text}
                                                    : (ct_trace_host){.name = text});
        (void)ct_map_set(meanings->trace->heap, &meanings->host_by_pid, pid, 0, host);
    }
    meanings->latest_label = label ? (ct_raw_arg){tag, label->type, label->bits} : (ct_raw_arg){0};
    meanings->latest_pid = pid;
    meanings->latest_host = host != CT_MAP_ABSENT ? (uint32_t)host : 0;
    return meanings->latest_host;
}

/* From here on a host's hash and its name stand for the same host, whichever was seen first. */
static void name_host(ct_meanings *meanings, ct_name hash, ct_name name)
{
    ct_trace *trace = meanings->trace;
    size_t host = ct_map_get(&meanings->host_by_label, CT_HOST_HASH, hash);
    if (host == CT_MAP_ABSENT) {
        host = find_or_add_host(meanings, CT_TAG_HOST_NAME, name, (ct_trace_host){0});
    }
    if (host < trace->hosts.count &&
        ct_map_set(trace->heap, &meanings->host_by_label, CT_HOST_HASH, hash, host) &&
        ct_map_set(trace->heap, &meanings->host_by_label, CT_TAG_HOST_NAME, name, host)) {
        trace->hosts.items[host] = (ct_trace_host){.name = name, .hash = hash};
    }
}

/* The number is a checksum of the host's name, or else of its hash. So a host has one number in all
 * of a job's files, however they are merged. */
static void number_host(ct_meanings *meanings, ct_trace_host *host)
{
    ct_trace *trace = meanings->trace;
    ct_string text =
        ct_text_of(&trace->names, host->name != CT_NAME_EMPTY ? host->name : host->hash);
    host->number = (uint32_t)crc32(0, (const Bytef *)text.data, (uInt)text.size) & INT32_MAX;
    while (ct_map_get(&meanings->host_by_label, HOST_NUMBER, host->number) != CT_MAP_ABSENT) {
        host->number++;
    }
    (void)ct_map_set(trace->heap, &meanings->host_by_label, HOST_NUMBER, host->number, 0);
}

/* ---- Hashes ---------------------------------------------------------------------------------- */

void ct_define_hash(ct_meanings *meanings, ct_hash_kind kind, ct_raw_arg hash, ct_name name)
{
    ct_name text = text_of_hash(meanings, hash);
    entry_for(meanings, text)->defined[kind - 1] = name + 1; /* since 0 means undefined */
    if (kind == CT_HOST_HASH) {
        name_host(meanings, text, name);
    }
}

/* If the arg is a hash that the import wants, puts its name in its place. Returns the kind of a
 * hash that has no name yet, and else CT_NO_HASH. */
static CT_ALWAYS_INLINE ct_hash_kind resolve(ct_meanings *meanings, ct_raw_arg *arg)
{
    const ct_meaning *key = ct_meaning_of(meanings, arg->key);
    unsigned kind = key->use.tag;
    if (kind == 0 || kind >= CT_HASH_KINDS || !key->use.is_wanted || arg->type == CT_BOOL) {
        return CT_NO_HASH;
    }
    ct_name hash = text_of_hash(meanings, *arg);
    ct_name defined =
        hash < meanings->by_name.count ? meanings->by_name.items[hash].defined[kind - 1] : 0;
    if (defined == 0) {
        return (ct_hash_kind)kind;
    }
    *arg = (ct_raw_arg){key->resolved, CT_STRING, defined - 1};
    return CT_NO_HASH;
}

void ct_resolve_hashes(ct_meanings *meanings, ct_event_args *args)
{
    for (size_t i = 0; i < args->count; i++) {
        meanings->has_unresolved |= resolve(meanings, &args->items[i]) != CT_NO_HASH;
    }
}

/* The state of the second look at all stored args, once the whole trace has been read. */
typedef struct late_pass {
    ct_meanings *meanings;
    ct_process_label parent; /* whose files are asked first */
    ct_map answers;          /* by kind and hash, so that each is asked for once */
} late_pass;

static ct_name ask_neighbours(late_pass *pass, ct_hash_kind kind, ct_name hash)
{
    ct_trace *trace = pass->meanings->trace;
    size_t name = ct_map_get(&pass->answers, kind, hash);
    if (name == CT_MAP_ABSENT) {
        name = ct_ask_for_hash(trace, pass->parent, kind, ct_text_of(&trace->names, hash));
        (void)ct_map_set(trace->heap, &pass->answers, kind, hash, name);
    }
    return (ct_name)name;
}

/* Replaces an arg that is still a hash, by this trace's definitions or else by another file's. The
 * arg "cwd" keeps its key when it is resolved, so we tell by a slash that it is a path already. */
static void resolve_late(void *context, const ct_kept_span *span, ct_raw_arg *arg)
{
    (void)span;
    late_pass *pass = context;
    ct_meanings *meanings = pass->meanings;
    ct_hash_kind kind = resolve(meanings, arg);
    if (kind == CT_NO_HASH || (arg->type != CT_STRING && arg->type != CT_U64)) {
        return;
    }
    ct_name hash = text_of_hash(meanings, *arg);
    bool is_path = strchr(ct_text_of(&meanings->trace->names, hash).data, '/');
    ct_name name = is_path ? CT_NAME_EMPTY : ask_neighbours(pass, kind, hash);
    if (name != CT_NAME_EMPTY) {
        *arg = (ct_raw_arg){ct_meaning_of(meanings, arg->key)->resolved, CT_STRING, name};
    }
}

void ct_settle_hashes(ct_meanings *meanings)
{
    ct_trace *trace = meanings->trace;
    late_pass pass = {meanings, .parent = {ct_str(""), CT_NO_LABEL}};
    for (size_t i = 0; i < trace->processes.count && pass.parent.pid == CT_NO_LABEL; i++) {
        pass.parent = ct_parent_of(trace, &trace->processes.items[i]);
    }
    if (meanings->has_unresolved) {
        ct_trace_edit_args(trace, resolve_late, &pass);
    }
    for (size_t i = 0; i < trace->hosts.count; i++) {
        ct_trace_host *host = &trace->hosts.items[i];
        if (host->name == CT_NAME_EMPTY && host->hash != CT_NAME_EMPTY) {
            host->name = ask_neighbours(&pass, CT_HOST_HASH, host->hash);
        }
        if (!host->has_given_number) {
            number_host(meanings, host);
        }
    }
}
