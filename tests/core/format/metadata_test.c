#include "core/base/value.h"
#include "core/format/wire.h"
#include "core/record/builder.h"
#include "support/faulty_heap.h"
#include "support/places.h"
#include "support/shell.h"

static const char prefix[] = "\0ct.metadata";

static void record_every_kind_of_entry(ct_builder *builder)
{
    record_outline(builder, "@2.1.0 late:5+5 @1.1.0 main:0+1500");
    ct_builder_add_metadata(builder, CT_KEY_KIND, ct_string_value(ct_str("profile")));
    ct_builder_add_metadata(builder, CT_KEY_UNIT, ct_string_value(ct_str("samples")));
    ct_builder_add_metadata(builder, CT_KEY_SCALE, ct_u64_value(3));
    ct_builder_add_metadata(builder, CT_KEY_ORIGIN, ct_i64_value(-7));
    ct_builder_add_metadata(builder, "mine", ct_double_value(0.5));
    ct_builder_add_metadata(builder, "mine", ct_bool_value(true));
    ct_builder_add_metadata(builder, "", ct_string_value((ct_string){"a\0b", 3}));
    ct_recorder *late = ct_builder_recorder(builder, (ct_thread_key){2, 1, 0});
    ct_recorder_add_metadata(late, CT_KEY_THREAD_NAME, ct_string_value(ct_str("loader")));
    ct_recorder *idle = ct_builder_recorder(builder, (ct_thread_key){0, 0, 0});
    ct_recorder_add_metadata(idle, CT_KEY_THREAD_NAME, ct_string_value(ct_str("has no calls")));
}

static void assert_entry(const ct_arg *entry, const char *key, ct_value value)
{
    assert_string_equal(entry->key.data, key);
    assert_true(ct_value_equal(&entry->value, &value));
}

static void a_file_with_version_1_metadata_opens_whole(void **state)
{
    (void)state;
    ct_tree *tree = load_file(fixture_path("metadata-v1.ct"));
    assert_string_equal(outline_of(tree), "main:0+1500 @2.1.0 late:5+5");
    ct_measure measure = ct_tree_measure(tree);
    assert_true(measure.is_profile);
    assert_string_equal(measure.unit.data, "samples");
    assert_int_equal(measure.scale, 3);
    assert_int_equal(measure.origin, -7);

    ct_metadata metadata = ct_tree_metadata(tree);
    assert_int_equal(metadata.count, 7);
    assert_entry(&metadata.entries[4], "mine", ct_double_value(0.5));
    assert_entry(&metadata.entries[5], "mine", ct_bool_value(true));
    assert_entry(&metadata.entries[6], "", ct_string_value((ct_string){"a\0b", 3}));
    assert_ptr_equal(ct_metadata_find(metadata, "mine"), &metadata.entries[4].value);
    assert_null(ct_metadata_find(metadata, "theirs"));

    assert_int_equal(ct_thread_metadata(ct_tree_thread(tree, 0)).count, 0);
    metadata = ct_thread_metadata(ct_tree_thread(tree, 1));
    assert_int_equal(metadata.count, 1);
    assert_entry(&metadata.entries[0], CT_KEY_THREAD_NAME, ct_string_value(ct_str("loader")));
    ct_tree_free(tree);
}

static void the_builder_still_writes_version_1(void **state)
{
    (void)state;
    ct_builder *builder = new_builder();
    record_every_kind_of_entry(builder);
    ct_tree *tree = finish_builder(builder);
    assert_same_bytes(bytes_of(tree), read_file(fixture_path("metadata-v1-marked.ct")));
    assert_string_equal(run("cmp -l '%s' '%s' | xargs", fixture_path("metadata-v1.ct"),
                            fixture_path("metadata-v1-marked.ct"))
                            .out,
                        "12 0 200\n");
    ct_tree_free(tree);
}

static bool is_marked_after(ct_measure measure, const char *path)
{
    ct_builder *builder = new_builder();
    ct_builder_set_measure(builder, &measure);
    ct_builder_add_metadata(builder, CT_KEY_SOURCE, ct_string_value(ct_str("test")));
    record_outline(builder, "main:0+9");
    ct_tree *tree = finish_builder(builder);
    save_file(tree, path);
    ct_tree_free(tree);
    tree = load_file(path);
    bool is_marked = bytes_of(tree).data[11] != 0;
    ct_tree_free(tree);
    return is_marked;
}

static void only_a_file_that_is_not_in_microseconds_is_marked(void **state)
{
    (void)state;
    const char *const paths[] = {"a.ct", "a.ct.gz", "a.ctz"};
    for (size_t i = 0; i < CT_COUNT_OF(paths); i++) {
        assert_true(is_marked_after((ct_measure){.unit = ct_str("ns")}, paths[i]));
        assert_true(is_marked_after((ct_measure){.unit = ct_str("us"), .scale = 1}, paths[i]));
        assert_false(is_marked_after((ct_measure){true, ct_str("us"), .origin = -5}, paths[i]));
    }
}

static void a_marked_file_that_has_lost_its_unit_is_refused(void **state)
{
    (void)state;
    output_of("sed 's/ct.metadata/ct.metadatA/' '%s' >lost.ct",
              fixture_path("metadata-v1-marked.ct"));
    ct_tree *tree = NULL;
    ct_error error;
    assert_status(ct_load("lost.ct", NULL, &tree, &error), CT_ERR_CORRUPT, &error);
    assert_contains(error.message, "unit");
}

static void a_trace_in_microseconds_has_no_entry(void **state)
{
    (void)state;
    ct_builder *builder = new_builder();
    record_outline(builder, "main:0+1");
    ct_builder_add_metadata(builder, CT_KEY_KIND, ct_string_value(ct_str("trace")));
    ct_builder_add_metadata(builder, CT_KEY_UNIT, ct_string_value(ct_str("us")));
    ct_builder_add_metadata(builder, CT_KEY_SCALE, ct_u64_value(0));
    ct_builder_add_metadata(builder, CT_KEY_ORIGIN, ct_i64_value(0));
    ct_tree *spelled_out = finish_builder(builder);
    ct_tree *plain = tree_of("main:0+1");
    assert_same_bytes(bytes_of(spelled_out), bytes_of(plain));
    assert_false(ct_tree_measure(plain).is_profile);
    assert_text(ct_tree_measure(plain).unit, "us");
    ct_tree_free(spelled_out);
    ct_tree_free(plain);
}

static void an_entry_that_a_node_refers_to_is_an_ordinary_string(void **state)
{
    (void)state;
    ct_tree *tree = load_bytes(wire("H 2 'f '~ct.metadata?? 1  7 8 9 2" NODE(1, 0) "0 0" //
                                    NODE(2, 0) "0 1 0 1:0 1  2 8:1 8:2 0"));
    assert_string_equal(outline_of(tree), "@7.8.9 f:10+20 f:10+20{f=\"\\x00ct.metadata??\"}");
    assert_int_equal(ct_tree_metadata(tree).count, 0);
    ct_tree_free(tree);

    ct_string file = wire("H 2 'f '~ct.metadata 1  7 8 9 1" NODE(1, 0) "0 1 0 1:0 2  0 0");
    assert_contains(refusal_of(file).message, "string id 2");
}

static void an_unused_name_that_looks_like_metadata_is_harmless(void **state)
{
    (void)state;
    ct_builder *builder = new_builder();
    record_outline(builder, "main:0+1");
    ct_recorder *recorder = ct_builder_recorder(builder, (ct_thread_key){1, 1, 0});
    ct_intern(recorder, (ct_string){prefix, sizeof prefix});
    ct_tree *built = finish_builder(builder);
    ct_tree *loaded = load_bytes(bytes_of(built));
    assert_int_equal(ct_tree_metadata(loaded).count, 0);
    ct_tree_free(built);
    ct_tree_free(loaded);
}

/* A file with one empty thread, whose only string is the prefix and then these words. */
static ct_string file_with_metadata(const char *words)
{
    static const char spelled_prefix[] = "8:0x6174656d2e746300 0x61746164";
    size_t size = sizeof prefix - 1 + wire(words).size;
    return wire(text_of("H 1 %zu %s %s 1  7 8 9 0 0 0", size, spelled_prefix, words));
}

static void assert_damaged(const char *words, uint64_t offset, const char *cause)
{
    ct_error error = refusal_of(file_with_metadata(words));
    assert_status(error.status, CT_ERR_CORRUPT, &error);
    assert_contains(error.message, cause);
    assert_int_equal(error.offset, offset);
}

static void damaged_metadata_is_refused_and_not_taken_for_microseconds(void **state)
{
    (void)state;
    ct_tree *tree = load_bytes(file_with_metadata("1  0 1 'unit 1:0 1:0 'ns 1:0"));
    assert_text(ct_tree_measure(tree).unit, "ns");
    ct_tree_free(tree);

    assert_damaged("", 36, "no version");
    assert_damaged("1  0", 40, "runs past its end");
    assert_damaged("1  0 0xffffffff", 40, "runs past its end");
    assert_damaged("1  2 0", 40, "belongs to no thread");
    assert_damaged("1  1 0  0 0", 48, "out of order");
    assert_damaged("1  0 1 'key 1:7 1:1 8:0", 48, "malformed");
    assert_damaged("1  0 1 'key 1:0 1:5 8:0", 48, "malformed");
    assert_damaged("1  0 1 'key 1:0 1:1 0", 48, "malformed");
    assert_damaged("1  0 1 'unit 1:0 1:1 8:0", 48, "impossible");
    assert_damaged("1  0 1 'scale 1:0 1:1 8:19", 48, "impossible");

    ct_error error = refusal_of(file_with_metadata("2"));
    assert_status(error.status, CT_ERR_VERSION, &error);
    assert_contains(error.message, "metadata has version 2");
}

static void assert_entry_is_refused(const char *key, ct_value value, const char *need)
{
    ct_builder *builder = new_builder();
    ct_builder_add_metadata(builder, key, value);
    ct_tree *tree = NULL;
    ct_error error;
    assert_status(ct_builder_finish(builder, 0, &tree, &error), CT_ERR_ARGUMENT, &error);
    assert_contains(error.message, need);
    ct_builder_free(builder);
}

static void the_builder_refuses_an_impossible_measure(void **state)
{
    (void)state;
    assert_entry_is_refused(CT_KEY_KIND, ct_string_value(ct_str("graph")), "trace or profile");
    assert_entry_is_refused(CT_KEY_UNIT, ct_u64_value(1), "\"unit\" must be a string");
    assert_entry_is_refused(CT_KEY_SCALE, ct_u64_value(19), "up to 18");
    assert_entry_is_refused(CT_KEY_ORIGIN, ct_u64_value(1), "an i64");
    assert_entry_is_refused("any", (ct_value){.type = (ct_type)7}, "a valid ct_value");
}

static ct_status build_with_metadata(const ct_allocator *allocator, void *context)
{
    (void)context;
    ct_builder *builder = NULL;
    ct_tree *tree = NULL;
    ct_status status =
        ct_builder_new(&(ct_builder_options){.allocator = allocator}, &builder, NULL);
    if (status == CT_OK) {
        record_every_kind_of_entry(builder);
        for (int i = 0; i < 100; i++) {
            ct_builder_add_metadata(builder, "many", ct_i64_value(i));
        }
        status = ct_builder_finish(builder, 0, &tree, NULL);
    }
    ct_builder_free(builder);
    ct_tree_free(tree);
    return status;
}

static void running_out_of_memory_with_metadata_leaks_nothing(void **state)
{
    (void)state;
    sweep_allocations(build_with_metadata, NULL);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_file_with_version_1_metadata_opens_whole),
        cmocka_unit_test(the_builder_still_writes_version_1),
        cmocka_unit_test(only_a_file_that_is_not_in_microseconds_is_marked),
        cmocka_unit_test(a_marked_file_that_has_lost_its_unit_is_refused),
        cmocka_unit_test(a_trace_in_microseconds_has_no_entry),
        cmocka_unit_test(an_entry_that_a_node_refers_to_is_an_ordinary_string),
        cmocka_unit_test(an_unused_name_that_looks_like_metadata_is_harmless),
        cmocka_unit_test(damaged_metadata_is_refused_and_not_taken_for_microseconds),
        cmocka_unit_test(the_builder_refuses_an_impossible_measure),
        cmocka_unit_test(running_out_of_memory_with_metadata_leaks_nothing),
    };
    return RUN_TESTS(tests);
}
