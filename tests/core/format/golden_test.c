/* Files that the reference serializer wrote, against an independent decoder's listing of them. */
#include "support/places.h"
#include "support/shell.h"
#include "support/trees.h"
#include "text/escape.h"

#include <inttypes.h>

static const char *const fixtures[] = {"reference-edges", "reference-io", "reference-func"};

static void list_text(ct_writer *out, const char *label, ct_string text)
{
    assert_int_equal(text.data[text.size], '\0');
    ct_write_format(out, "%s<", label);
    ct_write_shown(out, text);
    ct_write_char(out, '>');
}

static void list_ids(ct_writer *out, const char *label, ct_ids ids)
{
    ct_write_format(out, "%s=[", label);
    for (size_t i = 0; i < ids.count; i++) {
        ct_write_format(out, "%s%" PRIu64, i > 0 ? " " : "", ct_id_at(ids, i));
    }
    ct_write_text(out, "]\n");
}

static void list_arg(ct_writer *out, const ct_arg *arg)
{
    list_text(out, "    arg ", arg->key);
    uint64_t bits;
    switch (arg->value.type) {
    case CT_STRING:
        list_text(out, " string ", arg->value.as.string);
        break;
    case CT_U64:
        ct_write_format(out, " u64 %" PRIu64, arg->value.as.u64);
        break;
    case CT_I64:
        ct_write_format(out, " i64 %" PRId64, arg->value.as.i64);
        break;
    case CT_DOUBLE:
        memcpy(&bits, &arg->value.as.f64, sizeof bits);
        ct_write_format(out, " double 0x%016" PRIx64, bits);
        break;
    case CT_BOOL:
        ct_write_format(out, " bool %d", arg->value.as.boolean);
        break;
    }
    ct_write_char(out, '\n');
}

static void list_node(ct_writer *out, const ct_node *node)
{
    ct_write_format(out, "  node id=%" PRIu64, node->id);
    list_text(out, " name=", node->name);
    list_text(out, " category=", node->category);
    ct_write_format(out, " start=%" PRIu64 " duration=%" PRIu64 " level=%d parent=%" PRIu64,
                    node->start, node->duration, (int)node->level, node->parent_id);
    list_ids(out, " children", node->children);
    ct_arg arg;
    for (size_t i = 0; ct_node_arg(node, i, &arg); i++) {
        list_arg(out, &arg);
    }
}

static void list_thread(ct_writer *out, const ct_thread *thread)
{
    ct_thread_key key = ct_thread_key_of(thread);
    ct_write_format(out, "thread pid=%" PRIu32 " tid=%" PRIu32 " host=%" PRIu32 "\n", key.pid,
                    key.tid, key.host);
    ct_node node;
    for (size_t i = 0; ct_thread_node(thread, i, &node); i++) {
        list_node(out, &node);
        assert_int_equal(node_with_id(thread, node.id).index, i);
    }
    list_ids(out, "  roots", ct_thread_roots(thread));
    list_ids(out, "  sequence", ct_thread_sequence(thread));
}

static void assert_listed_as(const ct_tree *tree, const char *expected)
{
    ct_heap heap;
    ct_heap_init(&heap, NULL, 0);
    ct_buffer listing = {.heap = &heap};
    ct_buffer_sink sink = ct_sink_to_buffer(&listing);
    ct_writer out;
    ct_writer_open(&out, &sink.sink, &heap);
    for (size_t i = 0; i < ct_tree_thread_count(tree); i++) {
        const ct_thread *thread = ct_tree_thread(tree, i);
        list_thread(&out, thread);
        assert_ptr_equal(ct_tree_find_thread(tree, ct_thread_key_of(thread)), thread);
    }
    assert_ok(ct_writer_close(&out, NULL), NULL);
    assert_text(((ct_string){(const char *)listing.data, listing.size}), expected);
    ct_buffer_free(&listing);
}

static void every_field_reads_as_the_reference_wrote_it(void **state)
{
    (void)state;
    for (size_t i = 0; i < CT_COUNT_OF(fixtures); i++) {
        ct_tree *tree = load_file(fixture_path(text_of("%s.ct", fixtures[i])));
        assert_listed_as(tree, read_file(fixture_path(text_of("%s.txt", fixtures[i]))).data);
        ct_tree_free(tree);
    }
}

static void loading_and_saving_gives_back_the_same_bytes(void **state)
{
    (void)state;
    for (size_t i = 0; i < CT_COUNT_OF(fixtures); i++) {
        const char *path = fixture_path(text_of("%s.ct", fixtures[i]));
        ct_tree *tree = load_file(path);
        save_file(tree, "saved.ct");
        assert_same_bytes(read_file("saved.ct"), read_file(path));
        assert_same_bytes(bytes_of(tree), read_file(path));
        ct_tree_free(tree);
    }
}

static uint64_t *array_of(ct_ids ids)
{
    uint64_t *array = scratch_memory(ids.count * sizeof *array);
    for (size_t i = 0; i < ids.count; i++) {
        array[i] = ct_id_at(ids, i);
    }
    return array;
}

static void add_copy(ct_recorder *recorder, const ct_node *node)
{
    ct_arg *args = scratch_memory(node->arg_count * sizeof *args);
    for (size_t i = 0; i < node->arg_count; i++) {
        assert_true(ct_node_arg(node, i, &args[i]));
    }
    ct_add_node(recorder,
                &(ct_node_fields){node->id, node->name, node->category, node->start, node->duration,
                                  node->parent_id, node->level, array_of(node->children),
                                  node->children.count, args, node->arg_count});
}

static void the_builder_can_write_all_that_the_reference_can(void **state)
{
    (void)state;
    ct_tree *original = load_file(fixture_path("reference-edges.ct"));
    ct_builder *builder = new_builder();
    for (size_t t = ct_tree_thread_count(original); t-- > 0;) {
        const ct_thread *thread = ct_tree_thread(original, t);
        ct_recorder *recorder = ct_builder_recorder(builder, ct_thread_key_of(thread));
        ct_node node;
        for (size_t i = 0; ct_thread_node(thread, i, &node); i++) {
            add_copy(recorder, &node);
        }
        ct_ids roots = ct_thread_roots(thread);
        ct_ids sequence = ct_thread_sequence(thread);
        ct_set_lists(recorder, array_of(roots), roots.count, array_of(sequence), sequence.count);
    }
    ct_tree *copy = finish_builder(builder);
    assert_listed_as(copy, read_file(fixture_path("reference-edges.txt")).data);
    ct_tree_free(copy);
    ct_tree_free(original);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_field_reads_as_the_reference_wrote_it),
        cmocka_unit_test(loading_and_saving_gives_back_the_same_bytes),
        cmocka_unit_test(the_builder_can_write_all_that_the_reference_can),
    };
    return RUN_TESTS(tests);
}
