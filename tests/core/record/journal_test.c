/* Writing a journal and saving from it. */
#include "core/record/script.h"
#include "support/exercise.h"
#include "support/faulty_heap.h"
#include "support/faulty_io.h"
#include "support/shell.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/resource.h>
#include <unistd.h>

enum {
    TINY_BUDGET = 1 /* keeps blocks at one page, and sends every list to the scratch file */
};

static bool exists(const char *path)
{
    return access(path, F_OK) == 0;
}

static void assert_file_holds(const char *path, const ct_tree *expected)
{
    ct_tree *tree = load_file(path);
    assert_true(are_same_trees(tree, expected));
    ct_tree_free(tree);
}

static void save_and_free(ct_builder *builder, const char *path)
{
    ct_error error;
    assert_ok(ct_builder_save(builder, 0, path, NULL, &error), &error);
    ct_builder_free(builder);
}

static void every_way_out_of_a_journal_gives_the_bytes_that_memory_gives(void **state)
{
    (void)state;
    const size_t budgets[] = {TINY_BUDGET, 2 << 20, 0};
    const char *outputs[] = {"a.ct", "a.ct.gz", "a.ctz"};
    ct_tree *expected = scripted_tree(150000);
    for (size_t i = 0; i < CT_COUNT_OF(budgets); i++) {
        ct_builder *builder = journaled_builder("a.ctj", budgets[i]);
        run_script(builder, 150000);
        assert_file_holds("a.ctj", expected);
        save_and_free(builder, outputs[i]);
        assert_file_holds(outputs[i], expected);
        assert_false(exists("a.ctj"));
    }
    ct_builder *builder = journaled_builder("a.ctj", 0);
    run_script(builder, 150000);
    ct_tree *finished = finish_builder(builder);
    assert_true(are_same_trees(finished, expected));
    assert_true(exists("a.ctj"));
    assert_int_equal(temporary_file_count(), 0);
    ct_tree_free(finished);
    ct_tree_free(expected);
}

static void a_saved_journal_verifies_and_loads_in_the_reference(void **state)
{
    (void)state;
    ct_builder *builder = journaled_builder("a.ctj", TINY_BUDGET);
    run_script(builder, 5000);
    save_and_free(builder, "a.ct");
    ct_tree *tree = load_file("a.ct");
    assert_verifies(tree);
    assert_reference_keeps(tree);
    ct_tree_free(tree);
}

/* Many roots, then many children, each of which has some in turn. */
static void record_long_lists(ct_builder *builder)
{
    ct_recorder *recorder = ct_builder_recorder(builder, MAIN_THREAD);
    uint64_t time = 0;
    for (unsigned depth = 0; depth < 3; depth++) {
        for (unsigned i = 0; i < 100000; i++) {
            ct_enter(recorder, 0, 0, time++);
            ct_leave(recorder, time++);
        }
        ct_enter(recorder, 0, 0, time++);
    }
    ct_unwind(recorder, 1, time);
    ct_mark(recorder, 0, 0, time, NULL, 0);
}

static void long_lists_are_saved_within_the_budget(void **state)
{
    (void)state;
    const size_t budget = 1 << 20;
    faulty_heap heap = {0};
    ct_builder *builder = NULL;
    ct_builder_new(&(ct_builder_options){.allocator = allocator_of(&heap)}, &builder, NULL);
    assert_ok(ct_builder_journal(builder, "lists.ctj", budget, NULL), NULL);
    record_long_lists(builder);
    save_and_free(builder, "lists.ct");
    assert_in_range(heap.peak_bytes, 1, budget);

    builder = new_builder();
    record_long_lists(builder);
    ct_tree *expected = finish_builder(builder);
    assert_file_holds("lists.ct", expected);
    ct_tree_free(expected);
}

static void record_long_text(ct_builder *builder)
{
    ct_value text = ct_string_value(ct_str(text_of("%0600001d", 7)));
    ct_recorder *recorder = ct_builder_recorder(builder, MAIN_THREAD);
    ct_builder_add_metadata(builder, CT_KEY_UNIT, ct_string_value(ct_str("ns")));
    ct_enter(recorder, 0, 0, 1);
    ct_add_arg(recorder, 0, text);
    ct_recorder_add_metadata(recorder, "text", text);
    run_script(builder, 60000);
}

static void text_may_be_longer_than_a_block(void **state)
{
    (void)state;
    ct_builder *builder = new_builder();
    record_long_text(builder);
    ct_tree *expected = finish_builder(builder);
    builder = journaled_builder("text.ctj", 0);
    record_long_text(builder);
    ct_builder_free(builder);
    assert_file_holds("text.ctj", expected);
    ct_tree_free(expected);
}

static void an_existing_file_is_never_overwritten(void **state)
{
    (void)state;
    write_file("taken.ctj", ct_str("precious"));
    ct_builder *builder = new_builder();
    ct_error error;
    assert_status(ct_builder_journal(builder, "taken.ctj", 0, &error), CT_ERR_IO, &error);
    assert_int_equal(error.system_error, EEXIST);
    assert_contains(error.message, "taken.ctj");
    record_outline(builder, "a:1+2");
    assert_status(ct_builder_journal(builder, "late.ctj", 0, NULL), CT_ERR_ARGUMENT, NULL);
    assert_finishes_as(builder, "a:1+2");
    assert_text(read_file("taken.ctj"), "precious");
}

static void a_journal_refuses_spans(void **state)
{
    (void)state;
    ct_builder *builder = journaled_builder("spans.ctj", 0);
    ct_add_span(ct_builder_recorder(builder, MAIN_THREAD), &(ct_span){0});
    assert_finish_refused(builder, CT_ERR_ARGUMENT, "enter and leave only");
    assert_finishes_as(builder, "");
}

static void a_failed_save_loses_nothing(void **state)
{
    (void)state;
    ct_tree *expected = scripted_tree(3000);
    ct_builder *builders[] = {new_builder(), journaled_builder("kept.ctj", 0)};
    for (size_t i = 0; i < CT_COUNT_OF(builders); i++) {
        run_script(builders[i], 3000);
        assert_status(ct_builder_save(builders[i], 0, "no/a.ct", NULL, NULL), CT_ERR_IO, NULL);
        assert_status(ct_builder_save(builders[i], 0, "no/a.ctz", NULL, NULL), CT_ERR_IO, NULL);
        assert_true(exists("kept.ctj"));
        save_and_free(builders[i], "kept.ct");
        assert_file_holds("kept.ct", expected);
    }
    ct_tree_free(expected);
}

static void saving_over_the_journal_keeps_the_tree(void **state)
{
    (void)state;
    ct_tree *expected = scripted_tree(100);
    ct_builder *builder = journaled_builder("same", 0);
    run_script(builder, 100);
    save_and_free(builder, "same");
    assert_same_bytes(read_file("same"), bytes_of(expected));
    ct_tree_free(expected);
}

static void a_tree_from_a_journal_keeps_to_the_memory_limit(void **state)
{
    (void)state;
    ct_builder *builder = NULL;
    ct_builder_new(&(ct_builder_options){.max_memory = 1 << 20}, &builder, NULL);
    assert_ok(ct_builder_journal(builder, "large.ctj", 0, NULL), NULL);
    run_script(builder, 100000);
    assert_finish_refused(builder, CT_ERR_LIMIT, "max_memory");
    save_and_free(builder, "large.ct");
}

static void a_journal_that_was_damaged_is_not_saved_or_removed(void **state)
{
    (void)state;
    ct_builder *builder = journaled_builder("hurt.ctj", TINY_BUDGET);
    run_script(builder, 30000);
    int file = open("hurt.ctj", O_WRONLY);
    assert_int_equal(pwrite(file, "damage", 6, lseek(file, 0, SEEK_END) - 1000), 6);
    close(file);
    ct_error error;
    assert_status(ct_builder_save(builder, 0, "hurt.ct", NULL, &error), CT_ERR_CORRUPT, &error);
    assert_contains(error.message, "hurt.ctj");
    ct_builder_free(builder);
    assert_true(exists("hurt.ctj") && !exists("hurt.ct"));
}

static bool fill_the_disk(void *context)
{
    struct rlimit usual;
    getrlimit(RLIMIT_FSIZE, &usual);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){200000, usual.rlim_max});
    run_script(context, 100000);
    setrlimit(RLIMIT_FSIZE, &usual);
    ct_error error;
    return ct_builder_save(context, 0, "full.ct", NULL, &error) == CT_ERR_IO &&
           error.system_error == EFBIG && strstr(error.message, "full.ctj") != NULL;
}

static void a_full_disk_is_an_error_at_the_end_and_keeps_what_came_before(void **state)
{
    (void)state;
    ct_builder *builder = journaled_builder("full.ctj", TINY_BUDGET);
    assert_true(fill_the_disk(builder));
    ct_tree *journaled = load_file("full.ctj");
    assert_true(ct_thread_node_count(ct_tree_thread(journaled, 0)) > 1000);
    save_and_free(builder, "full.ct");
    ct_tree *saved = load_file("full.ct");
    assert_verifies(saved);
    assert_int_equal(ct_thread_node_count(ct_tree_thread(saved, 0)),
                     ct_thread_node_count(ct_tree_thread(journaled, 0)));
    ct_tree_free(saved);
    ct_tree_free(journaled);
}

static void a_program_may_take_the_descriptor_and_change_directory(void **state)
{
    (void)state;
    int descriptor = open("own.txt", O_RDWR | O_CREAT, 0600);
    int journals = dup(descriptor);
    close(journals);
    ct_builder *builder = journaled_builder("daemon.ctj", TINY_BUDGET);
    assert_int_not_equal(fcntl(journals, F_GETFD), -1);
    assert_int_equal(dup2(descriptor, journals), journals);
    output_of("mkdir elsewhere");
    assert_int_equal(chdir("elsewhere"), 0);
    run_script(builder, 5000);
    save_and_free(builder, "../daemon.ct");
    assert_int_equal(chdir(".."), 0);

    assert_int_equal(close(journals), 0);
    close(descriptor);
    assert_text(read_file("own.txt"), "");
    assert_false(exists("daemon.ctj"));
    ct_tree *expected = scripted_tree(5000);
    assert_file_holds("daemon.ct", expected);
    ct_tree_free(expected);
}

/* ---- Sweeps ---------------------------------------------------------------------------------- */

enum {
    SWEPT_STEPS = 1500
};

static void remove_swept_files(void *context)
{
    (void)context;
    remove("swept.ctj");
    remove("swept.ct");
}

static ct_status record_and_save(const ct_allocator *allocator, ct_error *error)
{
    ct_builder *builder = NULL;
    ct_status status =
        ct_builder_new(&(ct_builder_options){.allocator = allocator}, &builder, error);
    if (status == CT_OK) {
        status = ct_builder_journal(builder, "swept.ctj", TINY_BUDGET, error);
    }
    if (status == CT_OK) {
        run_script(builder, SWEPT_STEPS);
        status = ct_builder_save(builder, 0, "swept.ct", NULL, error);
    }
    ct_builder_free(builder);
    return status;
}

static ct_status save_with_allocator(const ct_allocator *allocator, void *context)
{
    remove_swept_files(context);
    return record_and_save(allocator, NULL);
}

static ct_status load_with_allocator(const ct_allocator *allocator, void *context)
{
    ct_tree *tree = NULL;
    ct_status status = ct_load(context, &(ct_load_options){.allocator = allocator}, &tree, NULL);
    ct_tree_free(tree);
    return status;
}

static void running_out_of_memory_leaks_nothing(void **state)
{
    (void)state;
    sweep_allocations(save_with_allocator, NULL);
    char path[] = "swept.ctj";
    ct_builder *builder = journaled_builder(path, TINY_BUDGET);
    run_script(builder, SWEPT_STEPS);
    ct_builder_free(builder);
    sweep_allocations(load_with_allocator, path);
}

static ct_status save_with_faults(void *context, ct_error *error)
{
    (void)context;
    return record_and_save(NULL, error);
}

/* `context` is the whole tree. */
static void check_what_is_left(void *context, ct_status status)
{
    if (status == CT_OK || exists("swept.ct")) {
        assert_file_holds("swept.ct", context);
    }
    if (exists("swept.ctj")) {
        assert_int_not_equal(status, CT_OK);
        ct_tree *tree = load_file("swept.ctj");
        assert_verifies(tree);
        ct_tree_free(tree);
    }
}

static void every_failing_system_call_is_reported(void **state)
{
    (void)state;
    ct_tree *whole = scripted_tree(SWEPT_STEPS);
    sweep_io_faults(&(io_sweep){remove_swept_files, save_with_faults, check_what_is_left, whole});
    ct_tree_free(whole);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_way_out_of_a_journal_gives_the_bytes_that_memory_gives),
        cmocka_unit_test(a_saved_journal_verifies_and_loads_in_the_reference),
        cmocka_unit_test(long_lists_are_saved_within_the_budget),
        cmocka_unit_test(text_may_be_longer_than_a_block),
        cmocka_unit_test(an_existing_file_is_never_overwritten),
        cmocka_unit_test(a_journal_refuses_spans),
        cmocka_unit_test(a_failed_save_loses_nothing),
        cmocka_unit_test(saving_over_the_journal_keeps_the_tree),
        cmocka_unit_test(a_tree_from_a_journal_keeps_to_the_memory_limit),
        cmocka_unit_test(a_journal_that_was_damaged_is_not_saved_or_removed),
        cmocka_unit_test(a_full_disk_is_an_error_at_the_end_and_keeps_what_came_before),
        cmocka_unit_test(a_program_may_take_the_descriptor_and_change_directory),
        cmocka_unit_test(running_out_of_memory_leaks_nothing),
        cmocka_unit_test(every_failing_system_call_is_reported),
    };
    return RUN_TESTS(tests);
}
