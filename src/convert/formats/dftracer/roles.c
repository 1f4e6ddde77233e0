#include "convert/formats/dftracer/parts.h"

#include "text/slices.h"

#include <calltree/analyze.h>

#define HASH_SUFFIX "_hash"

/* A resolved hash takes the key under which the oldest tracers wrote the name itself. */
static ct_arg_role role_of(ct_string key, ct_string *resolved)
{
    static const struct {
        const char *key;
        ct_arg_role role;
        const char *resolved;
    } known[] = {
        {"level", CT_ROLE_LEVEL, NULL},         {"ret", CT_ROLE_RESULT, NULL},
        {"size", CT_ROLE_ITEM_SIZE, NULL},      {CT_ARG_BYTES, CT_ROLE_BYTES, NULL},
        {"tid", CT_ROLE_CALLER, NULL},          {"device_id", CT_ROLE_DEVICE, NULL},
        {"stream_id", CT_ROLE_STREAM, NULL},    {"ppid", CT_ROLE_PARENT, NULL},
        {"agent_id", CT_ROLE_AGENT, NULL},      {"queue_id", CT_ROLE_QUEUE, NULL},
        {"hostname", CT_ROLE_HOST_NAME, NULL},  {"hhash", CT_ROLE_HOST_HASH, "hostname"},
        {"fhash", CT_ROLE_FILE_HASH, "fname"},  {"cwd", CT_ROLE_FILE_HASH, NULL},
        {"cmd_hash", CT_ROLE_TEXT_HASH, "cmd"}, {"exec_hash", CT_ROLE_TEXT_HASH, "exec"},
    };
    *resolved = key;
    for (size_t i = 0; i < CT_COUNT_OF(known); i++) {
        if (ct_string_is(key, known[i].key)) {
            *resolved = known[i].resolved ? ct_str(known[i].resolved) : key;
            return known[i].role;
        }
    }
    if (ct_string_ends_with(key, ct_str(HASH_SUFFIX))) {
        resolved->size -= strlen(HASH_SUFFIX);
        return CT_ROLE_FILE_HASH;
    }
    return CT_ROLE_PLAIN;
}

/* Such as read, pwritev64 and fread_unlocked, but not readdir or readlink. */
static ct_transfer transfer_of(ct_string name)
{
    static const char *const endings[] = {"v", "64", "v", "2", "_unlocked", "_chk"};
    (void)ct_take_prefix(&name, "__");
    bool counts_items = ct_take_prefix(&name, "f");
    (void)ct_take_prefix(&name, "p");
    if (!ct_take_prefix(&name, "read") && !ct_take_prefix(&name, "write")) {
        return CT_MOVES_NOTHING;
    }
    for (size_t i = 0; i < CT_COUNT_OF(endings); i++) {
        (void)ct_take_prefix(&name, endings[i]);
    }
    if (name.size > 0) {
        return CT_MOVES_NOTHING;
    }
    return counts_items ? CT_MOVES_ITEMS : CT_MOVES_BYTES;
}

bool ct_wants_bytes(const ct_importer *importer)
{
    const ct_scan_options *wants = importer->wants;
    const char *weight = importer->options->weight;
    bool is_wanted = !wants || !wants->limits_args || (weight && strcmp(weight, CT_ARG_BYTES) == 0);
    for (size_t i = 0; !is_wanted && i < wants->arg_count; i++) {
        is_wanted = strcmp(wants->args[i], CT_ARG_BYTES) == 0;
    }
    return is_wanted;
}

static bool is_wanted(const ct_importer *importer, ct_string key, ct_string resolved)
{
    return ct_importer_wants_arg(importer, key) || ct_importer_wants_arg(importer, resolved);
}

bool ct_dftracer_needs_arg(const ct_importer *importer, ct_string key)
{
    ct_string resolved;
    ct_arg_role role = role_of(key, &resolved);
    if (role == CT_ROLE_RESULT || role == CT_ROLE_ITEM_SIZE) {
        return ct_wants_bytes(importer);
    }
    if (role == CT_ROLE_FILE_HASH || role == CT_ROLE_TEXT_HASH) {
        return is_wanted(importer, key, resolved);
    }
    return role != CT_ROLE_PLAIN || ct_string_is(key, "cfg");
}

ct_meaning ct_learn_meaning(ct_meanings *meanings, ct_name name)
{
    ct_string text = ct_text_of(meanings->names, name);
    ct_string resolved;
    ct_meaning meaning = {
        .role = (uint8_t)role_of(text, &resolved),
        .transfer = (uint8_t)transfer_of(text),
        .is_io = ct_string_is(text, "POSIX") || ct_string_is(text, "STDIO"),
    };
    meaning.resolved = ct_name_of(meanings->names, resolved);
    meaning.is_wanted = is_wanted(meanings->importer, text, resolved);
    while (meanings->known.size / sizeof meaning <= name) {
        if (!ct_names_append(meanings->names, &meanings->known, &(ct_meaning){0}, sizeof meaning)) {
            return meaning;
        }
    }
    ((ct_meaning *)ct_buffer_items(&meanings->known))[name] = meaning;
    return meaning;
}
