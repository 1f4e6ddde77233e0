#include "convert/checks.h"

#include "core/base/bytes.h"
#include "core/base/value.h"
#include "support/exercise.h"
#include "support/faulty_heap.h"

#include <inttypes.h>

ct_tree *import_path(const char *path, ct_import_options options, const char *warning)
{
    heard warnings = {0};
    options.load.warnings = listen_with(&warnings);
    ct_tree *tree = NULL;
    ct_error error;
    assert_ok(ct_import(path, &options, &tree, &error), &error);
    if (warning) {
        assert_contains(ct_str(warnings.text).data, warning);
    } else {
        assert_text(ct_str(warnings.text), "");
    }
    assert_sound(tree);
    assert_verifies(tree);
    ct_tree *loaded = load_bytes(bytes_of(tree));
    ct_tree_free(tree);
    return loaded;
}

ct_tree *import_content(ct_string content, ct_import_options options, const char *warning)
{
    write_file("input", content);
    return import_path("input", options, warning);
}

void assert_refused(ct_string content, ct_import_options options, ct_status status,
                    const char *message)
{
    ct_tree *tree = NULL;
    ct_error error;
    assert_status(ct_import_memory(content.data, content.size, &options, &tree, &error), status,
                  &error);
    assert_contains(error.message, message);
}

void assert_cuts_are_refused(ct_string content, const char *format)
{
    for (size_t size = 1; size < content.size; size++) {
        assert_refused((ct_string){content.data, size}, (ct_import_options){.format = format},
                       CT_ERR_TRUNCATED, text_of("cut short at byte %zu,", size));
    }
}

typedef struct conversion {
    const char *path;
    const char *format;
} conversion;

static ct_status convert_with(const ct_allocator *allocator, void *context)
{
    const conversion *work = context;
    ct_tree *tree = NULL;
    ct_bytes bytes = {0};
    ct_import_options options = {.load.allocator = allocator};
    ct_status status = ct_import(work->path, &options, &tree, NULL);
    if (status == CT_OK && work->format) {
        status = ct_export_memory(tree, &(ct_export_options){.format = work->format}, &bytes, NULL);
    }
    ct_bytes_free(&bytes);
    ct_tree_free(tree);
    return status;
}

void sweep_conversion(const char *path, const char *format)
{
    sweep_allocations(convert_with, &(conversion){path, format});
}

ct_string patched(ct_string content, size_t offset, uint64_t number, size_t width)
{
    assert_true(offset + width <= content.size);
    uint8_t *copy = scratch_memory(content.size);
    ct_put_bytes(copy, content.data, content.size);
    ct_put_integer(copy + offset, number, width);
    return (ct_string){(const char *)copy, content.size};
}

ct_value entry_of(const ct_tree *tree, const char *key)
{
    const ct_value *value = ct_metadata_find(ct_tree_metadata(tree), key);
    if (!value) {
        fail_test("the tree has no entry %s", key);
    }
    return *value;
}

ct_value arg_of(const ct_node *node, const char *key)
{
    ct_value value;
    if (!ct_node_find_arg(node, ct_str(key), &value)) {
        fail_test("%s has no arg %s", node->name.data, key);
    }
    return value;
}

const char *entries_of(ct_metadata metadata, const char *prefix)
{
    const char *text = "";
    for (size_t i = 0; i < metadata.count; i++) {
        const ct_arg *entry = &metadata.entries[i];
        if (ct_string_starts_with(entry->key, ct_str(prefix))) {
            text = text_of(
                "%s%s%s=%s", text, *text != '\0' ? " " : "", entry->key.data + strlen(prefix),
                entry->value.type == CT_STRING ? entry->value.as.string.data
                                               : text_of("%" PRIu64, entry->value.as.u64));
        }
    }
    return text;
}

const char *shape_of(const ct_tree *tree)
{
    char *shape = text_of("%s", outline_of(tree));
    char *end = shape;
    for (const char *at = shape; *at != '\0'; at++) {
        if (*at == '{') {
            at += strcspn(at, "}");
        } else {
            *end++ = *at;
        }
    }
    *end = '\0';
    return shape;
}
