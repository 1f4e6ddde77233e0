/* Loading the journal of a program that was killed, and one that is cut or damaged. */
#include "core/record/script.h"
#include "support/exercise.h"
#include "support/faulty_heap.h"
#include "support/faulty_io.h"
#include "support/places.h"
#include "support/shell.h"

#include <fcntl.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

/* ---- Kills ----------------------------------------------------------------------------------- */

/* Shared with the child that is killed. */
typedef struct victim {
    size_t budget;
    size_t step_count;
    atomic_bool has_journal;
    atomic_size_t steps_done;
} victim;

static victim *new_victim(void)
{
    int file = open("victim", O_RDWR | O_CREAT | O_TRUNC, 0600);
    assert_int_equal(ftruncate(file, sizeof(victim)), 0);
    victim *shared = mmap(NULL, sizeof(victim), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    close(file);
    assert_true(shared != MAP_FAILED);
    return shared;
}

static void reset_victim(void *context)
{
    victim *child = context;
    child->has_journal = false;
    child->steps_done = 0;
    remove("killed.ctj");
}

static ct_status run_victim(void *context, ct_error *error)
{
    victim *child = context;
    ct_builder *builder = new_builder();
    ct_status status = ct_builder_journal(builder, "killed.ctj", child->budget, error);
    child->has_journal = status == CT_OK;
    script program = start_script(builder, 1);
    for (size_t step = 1; step <= child->step_count; step++) {
        take_step(&program);
        atomic_store_explicit(&child->steps_done, step, memory_order_release);
    }
    ct_builder_free(builder);
    return status;
}

static bool is_scripted(const ct_tree *tree, size_t steps)
{
    ct_tree *expected = scripted_tree(steps);
    bool is_same = are_same_trees(tree, expected);
    ct_tree_free(expected);
    return is_same;
}

/* The step that the kill fell in may count or not. */
static void assert_no_step_is_lost(void *context, ct_status status)
{
    (void)status;
    const victim *child = context;
    if (child->has_journal) {
        ct_tree *tree = load_file("killed.ctj");
        assert_true(is_scripted(tree, child->steps_done) ||
                    is_scripted(tree, child->steps_done + 1));
        ct_tree_free(tree);
    }
}

static void a_kill_at_a_random_moment_loses_nothing(void **state)
{
    (void)state;
    victim *child = new_victim();
    uint64_t seed = 1;
    for (unsigned round = 0; round < 30; round++) {
        reset_victim(child);
        child->budget = round % 2; /* the default, and the least */
        child->step_count = 300000;
        pid_t pid = fork();
        assert_true(pid >= 0);
        if (pid == 0) {
            run_victim(child, NULL);
            pause();
            _exit(1);
        }
        size_t least = 1 + (size_t)(next_random(&seed) % 30000);
        while (child->steps_done < least && waitpid(pid, NULL, WNOHANG) == 0) {
            nanosleep(&(struct timespec){.tv_nsec = 50000}, NULL);
        }
        kill(pid, SIGKILL);
        assert_int_equal(waitpid(pid, NULL, 0), pid);
        assert_no_step_is_lost(child, CT_ERR_CANCELLED);
    }
}

static void a_kill_inside_any_system_call_loses_nothing(void **state)
{
    (void)state;
    victim *child = new_victim();
    child->budget = 1 << 19; /* blocks grow once, and are then reused */
    child->step_count = 8000;
    sweep_kills(&(io_sweep){reset_victim, run_victim, assert_no_step_is_lost, child});
}

/* ---- Cuts and damage ------------------------------------------------------------------------- */

enum {
    SMALL_STEPS = 900
};

static ct_string small_journal(void)
{
    ct_builder *builder = journaled_builder("small.ctj", 1);
    run_script(builder, SMALL_STEPS);
    ct_builder_free(builder);
    return read_file("small.ctj");
}

static void count_warning(void *context, const ct_error *problem)
{
    (void)problem;
    ++*(size_t *)context;
}

static bool is_same_call(const ct_node *node, const ct_node *truth)
{
    return node->start == truth->start && node->duration == truth->duration &&
           node->arg_count == truth->arg_count && node->children.count == truth->children.count &&
           (strcmp(node->name.data, truth->name.data) == 0 ||
            strcmp(node->name.data, "(lost)") == 0);
}

/* Finished calls stand in the same order in both. Returns their count. */
static size_t assert_whole_calls_only(const ct_thread *thread, const ct_thread *whole)
{
    size_t count = 0;
    size_t next = 0;
    ct_node node;
    for (size_t i = 0; ct_thread_node(thread, i, &node); i++) {
        if (node.flags & CT_UNFINISHED) {
            continue;
        }
        ct_node truth;
        do {
            assert_true(ct_thread_node(whole, next++, &truth));
        } while (truth.start != node.start);
        assert_true(is_same_call(&node, &truth));
        count++;
    }
    return count;
}

/* Returns the count of finished calls. Nothing may go missing without salvage and a warning. */
static size_t assert_recovers(ct_string journal, const ct_tree *whole, bool must_warn)
{
    size_t warnings = 0;
    ct_load_options options = {.warnings = {count_warning, &warnings}, .salvage = true};
    ct_tree *tree = NULL;
    ct_error error;
    assert_ok(ct_load_memory(journal.data, journal.size, &options, &tree, &error), &error);
    assert_true(warnings > 0 || (!must_warn && are_same_trees(tree, whole)));
    size_t count = 0;
    for (size_t i = 0; i < ct_tree_thread_count(tree); i++) {
        const ct_thread *thread = ct_tree_thread(tree, i);
        const ct_thread *truth = ct_tree_find_thread(whole, ct_thread_key_of(thread));
        assert_non_null(truth);
        count += assert_whole_calls_only(thread, truth);
    }
    ct_tree_free(tree);
    if (journal.size % 512 == 0) { /* not for each of the many cuts */
        assert_int_equal(ct_load_memory(journal.data, journal.size, NULL, &tree, NULL) != CT_OK,
                         warnings > 0);
        ct_tree_free(tree);
    }
    return count;
}

static void a_journal_cut_at_any_byte_gives_whole_calls_only(void **state)
{
    (void)state;
    ct_string journal = small_journal();
    ct_tree *whole = scripted_tree(SMALL_STEPS);
    size_t most = 0;
    for (size_t size = 1; size < journal.size; size++) {
        ct_tree *tree = NULL;
        if (size < 56) {
            assert_int_equal(ct_load_memory(journal.data, size, NULL, &tree, NULL),
                             CT_ERR_TRUNCATED);
        } else {
            size_t count = assert_recovers((ct_string){journal.data, size}, whole, true);
            assert_true(count >= most);
            most = count;
        }
    }
    assert_true(most > assert_recovers(journal, whole, false) / 2);
    ct_tree_free(whole);
}

static void damage_costs_one_block_and_is_reported(void **state)
{
    (void)state;
    ct_string journal = small_journal();
    ct_tree *whole = scripted_tree(SMALL_STEPS);
    size_t all = assert_recovers(journal, whole, false);
    size_t page_size = (size_t)sysconf(_SC_PAGESIZE);
    char *copy = memcpy(scratch_memory(journal.size), journal.data, journal.size);
    for (size_t at = 16; at < journal.size; at += at % page_size < 64 ? 1 : 13) {
        at = at == 40 ? 48 : at; /* without a true slot size, the header is refused */
        copy[at] = (char)(copy[at] ^ (1 << at % 8));
        size_t count = assert_recovers((ct_string){copy, journal.size}, whole, false);
        assert_true(count + page_size / 16 + 20 >= all);
        copy[at] = journal.data[at];
    }
    ct_tree_free(whole);
}

static void a_block_that_turned_to_zeros_is_reported(void **state)
{
    (void)state;
    ct_string journal = small_journal();
    ct_tree *whole = scripted_tree(SMALL_STEPS);
    size_t page_size = (size_t)sysconf(_SC_PAGESIZE);
    char *copy = scratch_memory(journal.size);
    for (size_t at = page_size; at < journal.size; at += page_size) {
        memcpy(copy, journal.data, journal.size);
        memset(copy + at, 0, page_size);
        assert_recovers((ct_string){copy, journal.size}, whole, true);
    }
    ct_tree_free(whole);
}

/* ---- A journal that moves on while it is read ------------------------------------------------ */

typedef struct mover {
    faulty_heap heap;
    size_t moves_at; /* the number of the allocation */
    ct_string later;
} mover;

static void *resize_and_move(void *context, void *block, size_t old_size, size_t new_size)
{
    mover *self = context;
    if (new_size > 0 && self->heap.requests + 1 == self->moves_at) {
        int file = open("moving.ctj", O_WRONLY);
        assert_int_equal(write(file, self->later.data, self->later.size), self->later.size);
        close(file);
    }
    const ct_allocator *plain = allocator_of(&self->heap);
    return plain->resize(plain->context, block, old_size, new_size);
}

static ct_string record_until(ct_recorder *recorder, uint64_t *time, uint64_t end)
{
    for (; *time < end; ++*time) {
        ct_enter(recorder, 0, 0, *time);
        ct_leave(recorder, *time);
    }
    return read_file("moving.ctj");
}

/* At first the live block's copy is half written. Then the block is used again, twice. */
static void a_journal_may_move_on_at_any_step_of_a_load(void **state)
{
    (void)state;
    size_t page_size = (size_t)sysconf(_SC_PAGESIZE);
    uint64_t time = 0;
    ct_builder *builder = journaled_builder("moving.ctj", 256 * page_size);
    ct_recorder *recorder = ct_builder_recorder(builder, MAIN_THREAD);
    ct_string early = record_until(recorder, &time, page_size / 4);
    ct_string later = record_until(recorder, &time, page_size * 3 / 4);
    ct_builder_free(builder);
    char *start = memcpy(scratch_memory(later.size), later.data, later.size);
    memcpy(start, early.data, early.size);

    for (size_t step = 1, requests = 1; step <= requests; step++) {
        write_file("moving.ctj", (ct_string){start, early.size + page_size});
        mover moving = {.moves_at = step, .later = later};
        ct_allocator allocator = {resize_and_move, &moving};
        ct_tree *tree = NULL;
        ct_error error;
        assert_ok(ct_load("moving.ctj", &(ct_load_options){.allocator = &allocator}, &tree, &error),
                  &error);
        assert_in_range(ct_thread_node_count(ct_tree_thread(tree, 0)), page_size / 4, time);
        ct_tree_free(tree);
        requests = moving.heap.requests;
    }
}

/* ---- The version ----------------------------------------------------------------------------- */

static void record_golden(ct_builder *builder)
{
    ct_builder_add_metadata(builder, CT_KEY_UNIT, ct_string_value(ct_str("ns")));
    ct_recorder *recorder = ct_builder_recorder(builder, (ct_thread_key){7, 8, 9});
    ct_recorder_add_metadata(recorder, "rank", ct_i64_value(-3));
    ct_name main_name = ct_intern(recorder, ct_str("main"));
    ct_name read_name = ct_intern(recorder, ct_str("read"));
    ct_name posix = ct_intern(recorder, ct_str("POSIX"));
    ct_enter(recorder, main_name, 0, 5000000000);
    ct_enter(recorder, read_name, posix, 5000000010);
    ct_add_arg(recorder, ct_intern(recorder, ct_str("path")), ct_string_value(ct_str("a.npz")));
    ct_add_arg(recorder, read_name, ct_double_value(0.5));
    ct_leave(recorder, 5000000030);
    ct_mark(recorder, posix, 0, 5000000040, NULL, 0);
}

static void every_version_is_read_and_the_latest_written_as_it_always_was(void **state)
{
    (void)state;
    ct_builder *builder = journaled_builder("golden.ctj", 0);
    record_golden(builder);
    ct_tree *expected = finish_builder(builder);
    ct_tree *tree = load_file(fixture_path("journal/version-1.ctj"));
    assert_string_equal(outline_of(tree),
                        "@7.8.9 main:5000000000+40{ct.flags=1}[read:5000000010+20"
                        "{path=\"a.npz\",read=0.5} POSIX:5000000040+0{ct.flags=2}]");
    assert_true(are_same_trees(tree, expected));
    ct_tree_free(tree);
    tree = load_file(fixture_path("journal/version-2.ctj"));
    assert_true(are_same_trees(tree, expected));
    if (sysconf(_SC_PAGESIZE) == 4096) {
        assert_same_bytes(read_file("golden.ctj"),
                          read_file(fixture_path("journal/version-2-notes.ctj")));
    }
    ct_tree_free(tree);
    ct_tree_free(expected);
}

static void another_version_is_refused_by_name(void **state)
{
    (void)state;
    const char header[32] = "CTJOURNL\3";
    ct_tree *tree = NULL;
    ct_error error;
    assert_status(ct_load_memory(header, sizeof header, NULL, &tree, &error), CT_ERR_VERSION,
                  &error);
    assert_contains(error.message, "version 3");
}

static void the_command_converts_a_journal_and_leaves_it(void **state)
{
    (void)state;
    ct_string journal = small_journal();
    output_of("calltree convert small.ctj -o small.ct && gzip <small.ctj | calltree verify -");
    ct_tree *tree = load_file("small.ct");
    assert_true(is_scripted(tree, SMALL_STEPS));
    assert_same_bytes(read_file("small.ctj"), journal);
    ct_tree_free(tree);

    ct_builder *builder = journaled_builder("long.ctj", 0);
    run_script(builder, 100000);
    ct_builder_free(builder);
    output_of("gzip -1 <long.ctj | calltree convert - -o long.ct");
    tree = load_file("long.ct");
    assert_true(is_scripted(tree, 100000));
    ct_tree_free(tree);

    write_file("cut.ctj", (ct_string){journal.data, journal.size - 3000});
    outcome result = run("calltree verify cut.ctj");
    assert_int_equal(result.exit_status, 1);
    assert_contains(result.err, "cut short");
    result = run("calltree convert cut.ctj -o cut.ct --salvage");
    assert_int_equal(result.exit_status, 0);
    assert_contains(result.err, "cut short");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_kill_at_a_random_moment_loses_nothing),
        cmocka_unit_test(a_kill_inside_any_system_call_loses_nothing),
        cmocka_unit_test(a_journal_cut_at_any_byte_gives_whole_calls_only),
        cmocka_unit_test(damage_costs_one_block_and_is_reported),
        cmocka_unit_test(a_block_that_turned_to_zeros_is_reported),
        cmocka_unit_test(a_journal_may_move_on_at_any_step_of_a_load),
        cmocka_unit_test(every_version_is_read_and_the_latest_written_as_it_always_was),
        cmocka_unit_test(another_version_is_refused_by_name),
        cmocka_unit_test(the_command_converts_a_journal_and_leaves_it),
    };
    return RUN_TESTS(tests);
}
