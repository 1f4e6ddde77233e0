/* Both directions against dftracer-utils' own serializer. */
#include "support/places.h"
#include "support/shell.h"
#include "support/trees.h"

static void what_the_reference_writes_saves_back_byte_for_byte(void **state)
{
    (void)state;
    static const char *const workloads[] = {"io 30000", "func 50000", "edges 0"};
    for (size_t i = 0; i < CT_COUNT_OF(workloads); i++) {
        output_of("'%s' generate %s theirs.ct", reference_program(), workloads[i]);
        ct_tree *tree = load_file("theirs.ct");
        bool is_valid = strncmp(workloads[i], "edges", strlen("edges")) != 0;
        assert_int_equal(ct_verify(tree, NULL, NULL), is_valid ? CT_OK : CT_ERR_LINKS);
        save_file(tree, "ours.ct");
        ct_tree_free(tree);
        output_of("cmp theirs.ct ours.ct");
    }
}

static void record_random_calls(ct_recorder *recorder, uint64_t *random)
{
    for (uint64_t time = 0; time < 3000; time++) {
        uint64_t choice = next_random(random);
        if (choice % 100 < 48) {
            ct_leave(recorder, time);
            continue;
        }
        ct_name name = ct_intern(recorder, ct_str(text_of("f%u", (unsigned)(choice % 97))));
        ct_enter(recorder, name, ct_intern(recorder, ct_str("app")), time);
        ct_add_arg(recorder, name, ct_u64_value(choice));
    }
}

static void recorded_calls_pass_through_the_reference(void **state)
{
    (void)state;
    reference_program();
    ct_builder *builder = new_builder();
    record_outline(builder, "main:0+9{s=\"x\",u=1,i=-1,d=0.5,b=true}[read:1+2] @1.1.1 far:3+1");
    uint64_t random = 1;
    for (uint32_t tid = 0; tid < 4; tid++) {
        record_random_calls(ct_builder_recorder(builder, (ct_thread_key){9, tid, 0}), &random);
    }
    ct_builder_recorder(builder, (ct_thread_key){5, 5, 5}); /* an empty thread would derail it */
    ct_tree *tree = finish_builder(builder);
    assert_reference_keeps(tree);
    ct_tree_free(tree);
}

static void the_reference_loads_metadata_and_drops_it(void **state)
{
    (void)state;
    output_of("'%s' resave '%s' theirs.ct", reference_program(), fixture_path("metadata-v1.ct"));
    ct_tree *tree = load_file("theirs.ct");
    assert_string_equal(outline_of(tree), "main:0+1500 @2.1.0 late:5+5");
    assert_int_equal(ct_tree_metadata(tree).count, 0);
    ct_tree_free(tree);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(what_the_reference_writes_saves_back_byte_for_byte),
        cmocka_unit_test(recorded_calls_pass_through_the_reference),
        cmocka_unit_test(the_reference_loads_metadata_and_drops_it),
    };
    return RUN_TESTS(tests);
}
