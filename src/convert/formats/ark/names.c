
#include "convert/formats/ark/ark.h"
#include "convert/import/importer.h"
#include "text/number.h"
#include "text/slices.h"

typedef struct module {
    ct_string path;
    uint32_t checksum;
    ct_name file_name;
    size_t holder; /* the module whose `abc` serves; CT_MAP_ABSENT until it has been sought */
    ct_abc abc;
} module;

ct_ark_names ct_ark_open_names(const ct_importer *importer)
{
    ct_heap *heap = importer->heap;
    return (ct_ark_names){
        .importer = importer,
        .modules.heap = heap,
        .module_by_key.heap = heap,
        .module_by_file.heap = heap,
        .frames.heap = heap,
        .frame_by_method.heap = heap,
        .text.heap = heap,
    };
}

void ct_ark_close_names(ct_ark_names *names)
{
    module *modules = ct_buffer_items(&names->modules);
    for (size_t i = 0; i < names->modules.size / sizeof *modules; i++) {
        ct_abc_free(&modules[i].abc);
    }
    ct_buffer_free(&names->modules);
    ct_map_free(&names->module_by_key);
    ct_map_free(&names->module_by_file);
    ct_buffer_free(&names->frames);
    ct_map_free(&names->frame_by_method);
    ct_buffer_free(&names->text);
}

static ct_string file_name_of(ct_string path)
{
    size_t at = path.size;
    while (at > 0 && path.data[at - 1] != '/') {
        at--;
    }
    return ct_after(path, at);
}

ct_status ct_ark_announce(ct_ark_names *names, const ct_aspt_record *record)
{
    const ct_importer *importer = names->importer;
    ct_number_text checksum = ct_decimal_text(ct_sum_of(record->checksum), 0);
    ct_string line = ct_join_texts(&names->text, ct_str(checksum.text), " ", record->path);
    if (!line.data) {
        return ct_importer_fail_memory(names->importer);
    }
    ct_builder_add_metadata(importer->builder, CT_ARK_MODULE, ct_string_value(line));
    ct_builder_add_metadata(importer->builder, CT_ARK_MODULE_KEY, ct_u64_value(record->key));
    if (ct_map_get(&names->module_by_key, record->key, 0) != CT_MAP_ABSENT) {
        return CT_OK;
    }
    module added = {
        .path = record->path,
        .checksum = record->checksum,
        .file_name = ct_shared_name(importer->builder, file_name_of(record->path)),
        .holder = CT_MAP_ABSENT,
        .abc = {{.heap = importer->heap}, {.heap = importer->heap}},
    };
    bool is_added = ct_buffer_append(&names->modules, &added, sizeof added) &&
                    ct_map_put(&names->module_by_key, record->key, 0, names->module_by_key.count);
    return is_added ? CT_OK : ct_importer_fail_memory(names->importer);
}

/* One file may be announced under many keys, and is read once. */
static ct_status seek_module(ct_ark_names *names, size_t position)
{
    module *sought = (module *)ct_buffer_items(&names->modules) + position;
    if (sought->holder == CT_MAP_ABSENT) {
        sought->holder = ct_map_get(&names->module_by_file, sought->checksum, sought->file_name);
    }
    if (sought->holder != CT_MAP_ABSENT) {
        return CT_OK;
    }
    sought->holder = position;
    ct_status status =
        ct_ark_find_module(names->importer, sought->path, sought->checksum, &sought->abc);
    if (sought->abc.bytes.size > 0 &&
        !ct_map_put(&names->module_by_file, sought->checksum, sought->file_name, position)) {
        return ct_importer_fail_memory(names->importer);
    }
    return status;
}

/* `owner` is NULL for a module that was never announced. */
static ct_string spell(ct_ark_names *names, const module *owner, uint64_t method, size_t offset)
{
    const module *modules = ct_buffer_items(&names->modules);
    const ct_abc *abc = owner ? &modules[owner->holder].abc : NULL;
    ct_number_text number = ct_decimal_text(ct_sum_of(method), 0);
    if (!abc || abc->bytes.size == 0) {
        return ct_join_texts(&names->text, ct_str("__unknown_module"), "::", ct_str(number.text));
    }
    ct_string class_name;
    ct_string method_name;
    if (ct_abc_find_method(abc, method, &class_name, &method_name)) {
        return ct_join_texts(&names->text, class_name, "::", method_name);
    }
    ct_note_incident(&names->unlisted, 0, offset);
    return ct_join_texts(&names->text, owner->path, "::__unknown_", ct_str(number.text));
}

static ct_status make_frame(ct_ark_names *names, ct_aspt_frame method, size_t offset,
                            ct_frame *frame)
{
    ct_builder *builder = names->importer->builder;
    if (method.key == CT_ASPT_BRIDGE) {
        frame->name = ct_shared_name(builder, ct_str(CT_ARK_SYSTEM_FRAME));
        frame->category = ct_shared_name(builder, ct_str("system"));
        return CT_OK;
    }
    const module *owner = NULL;
    size_t position = ct_map_get(&names->module_by_key, method.key, 0);
    if (method.key == CT_ASPT_EXTERNAL) {
        frame->category = ct_shared_name(builder, ct_str("external"));
    } else if (position == CT_MAP_ABSENT) {
        ct_note_incident(&names->unannounced, 0, offset);
    } else if (seek_module(names, position) == CT_OK) {
        owner = (const module *)ct_buffer_items(&names->modules) + position;
        frame->category = owner->file_name;
    } else {
        return names->importer->error->status;
    }
    ct_string name = spell(names, owner, method.method, offset);
    if (!name.data) {
        return ct_importer_fail_memory(names->importer);
    }
    frame->name = ct_shared_name(builder, name);
    return CT_OK;
}

ct_status ct_ark_name_frame(ct_ark_names *names, ct_aspt_frame method, size_t offset,
                            size_t *position)
{
    *position = ct_map_get(&names->frame_by_method, method.key, method.method);
    if (*position != CT_MAP_ABSENT) {
        return CT_OK;
    }
    ct_frame frame = {0};
    ct_status status = make_frame(names, method, offset, &frame);
    *position = names->frames.size / sizeof frame;
    if (status == CT_OK &&
        (!ct_buffer_append(&names->frames, &frame, sizeof frame) ||
         !ct_map_put(&names->frame_by_method, method.key, method.method, *position))) {
        return ct_importer_fail_memory(names->importer);
    }
    return status;
}

void ct_ark_mention_unnamed(const ct_ark_names *names)
{
    ct_importer_mention(names->importer, &names->unannounced, "found no name for",
                        "method whose module is never announced",
                        "methods whose module is never announced");
    ct_importer_mention(names->importer, &names->unlisted, "found no name for",
                        "method that its module does not list",
                        "methods that their module does not list");
}
