/* A failure on one rank is everybody's, and leaves the old file and nothing else. */
#include "mpi/job.h"
#include "support/faulty_heap.h"
#include "support/faulty_io.h"
#include "support/shell.h"
#include "support/trees.h"

#include <errno.h>
#include <sys/resource.h>
#include <unistd.h>

/* MPI's profiling interface lets a program replace any call. These fail the one that is named. */
static const char *failing_call = "";

int MPI_File_open(MPI_Comm comm, const char *filename, int amode, MPI_Info info, MPI_File *fh)
{
    bool fails = strcmp(failing_call, "open") == 0;
    return fails ? MPI_ERR_IO : PMPI_File_open(comm, filename, amode, info, fh);
}

int MPI_File_write_at(MPI_File fh, MPI_Offset offset, const void *buf, int count,
                      MPI_Datatype datatype, MPI_Status *status)
{
    if (strcmp(failing_call, "write") == 0) {
        return MPI_ERR_NO_SPACE;
    }
    count = strcmp(failing_call, "write nothing") == 0 ? 0 : count;
    count = strcmp(failing_call, "write half") == 0 ? (count + 1) / 2 : count;
    return PMPI_File_write_at(fh, offset, buf, count, datatype, status);
}

int MPI_File_sync(MPI_File fh)
{
    return strcmp(failing_call, "sync") == 0 ? MPI_ERR_IO : PMPI_File_sync(fh);
}

int MPI_File_close(MPI_File *fh)
{
    int code = PMPI_File_close(fh);
    return strcmp(failing_call, "close") == 0 ? MPI_ERR_IO : code;
}

static bool is_last(void)
{
    return own_rank() == last_rank();
}

static ct_tree *own_tree(void)
{
    return tree_of(text_of("main:0+9[f%d:1+2]", own_rank()));
}

static void write_old_file(void)
{
    meet();
    if (own_rank() == 0) {
        write_file("all.ct", ct_str("old"));
    }
    meet();
}

/* Any rank may look as soon as its own call has returned. */
static void assert_nothing_changed(void)
{
    assert_text(read_file("all.ct"), "old");
    assert_int_equal(temporary_file_count(), 0);
    meet();
}

/* Frees the tree. */
static ct_error refusal_of(ct_tree *tree, const char *path, ct_status expected)
{
    ct_error error;
    ct_mpi_save_options options = {.sync = own_rank() == 0};
    assert_status(ct_mpi_save(MPI_COMM_WORLD, tree, path, &options, &error), expected, &error);
    assert_int_equal(error.status, expected);
    ct_tree_free(tree);
    return error;
}

static void assert_refused(ct_tree *tree, const char *path, ct_status expected, int culprit,
                           const char *cause)
{
    write_old_file();
    ct_error error = refusal_of(tree, path, expected);
    assert_nothing_changed();
    assert_all_blame(&error, culprit, cause);
}

/* Does collective work that writes all.ct. `heap->refuse_at` counts from the start of that. */
typedef ct_status collective_work(faulty_heap *heap, ct_error *error);

static ct_status save_from(faulty_heap *heap, ct_error *error)
{
    ct_builder *builder = NULL;
    size_t refuse_at = heap->refuse_at;
    heap->refuse_at = 0;
    ct_builder_options options = {.allocator = allocator_of(heap)};
    assert_ok(ct_builder_new(&options, &builder, error), error);
    record_outline(builder, text_of("main:0+9[f%d:1+2]", own_rank()));
    ct_tree *tree = finish_builder(builder);
    heap->refuse_at = refuse_at ? heap->requests + refuse_at : 0;
    ct_status status = ct_mpi_save(MPI_COMM_WORLD, tree, "all.ct", NULL, error);
    ct_tree_free(tree);
    return status;
}

static ct_status convert_from(faulty_heap *heap, ct_error *error)
{
    ct_import_options import = {.load.allocator = allocator_of(heap)};
    return ct_mpi_convert(MPI_COMM_WORLD, &(const char *){"in"}, 1, &import, "all.ct", NULL, error);
}

/* Refuses every `step`th request of one rank in turn, until the work succeeds. */
static void sweep_rank(collective_work *work, int culprit, size_t step)
{
    write_old_file();
    for (size_t request = 1;; request += step) {
        faulty_heap heap = {.refuse_at = own_rank() == culprit ? request : 0};
        ct_error error;
        ct_status status = work(&heap, &error);
        assert_int_equal(heap.live_bytes, 0);
        if (status == CT_OK) {
            assert_int_equal(heap.refusals, 0);
            assert_true(request > 1);
            return;
        }
        assert_status(status, CT_ERR_MEMORY, &error);
        assert_nothing_changed();
        assert_all_blame(&error, culprit, "memory");
    }
}

/* Of 8 ranks, 4 has both a parent and children. The smaller jobs try every request. */
static void sweep_ranks(collective_work *work)
{
    size_t step = last_rank() < 3 ? 1 : 3;
    if (last_rank() >= 4) {
        sweep_rank(work, 4, step);
        return;
    }
    for (int culprit = 0; culprit <= last_rank(); culprit++) {
        sweep_rank(work, culprit, step);
    }
}

static void any_refusal_of_memory_on_any_rank_fails_the_save_for_all(void **state)
{
    (void)state;
    sweep_ranks(save_from);
}

static void write_inputs(void)
{
    if (own_rank() == 0) {
        output_of("mkdir in");
        for (int i = 0; i <= last_rank(); i++) {
            ct_tree *tree = own_tree();
            save_file(tree, text_of("in/%d.ct", i));
            ct_tree_free(tree);
        }
    }
}

static void any_refusal_of_memory_on_any_rank_fails_the_conversion_for_all(void **state)
{
    (void)state;
    write_inputs();
    sweep_ranks(convert_from);
}

/* Two passes, each with a survey, whose sums go to rank 0. */
static ct_status compare_from(faulty_heap *heap, ct_error *error)
{
    ct_job_options options = {.import.load.allocator = allocator_of(heap), .selection.since = "0"};
    ct_inputs *inputs = NULL;
    assert_ok(ct_mpi_open_crew(MPI_COMM_WORLD, &options.crew, error), error);
    ct_status status = ct_job_list(&(const char *){"in"}, 1, &options, &inputs, error);
    if (status == CT_OK) {
        status = ct_job_diff(inputs, inputs, &options, "all.ct", NULL, NULL, error);
    }
    ct_inputs_free(inputs);
    ct_mpi_close_crew(options.crew);
    return status;
}

static void any_refusal_of_memory_on_any_rank_fails_a_query_for_all(void **state)
{
    (void)state;
    write_inputs();
    sweep_rank(compare_from, last_rank(), last_rank() == 1 ? 1 : 11);
    sweep_rank(compare_from, 0, last_rank() == 1 ? 3 : 37);
}

static void a_bad_input_fails_all_ranks_and_keeps_its_offset(void **state)
{
    (void)state;
    write_inputs();
    if (own_rank() == 0) {
        output_of("printf x >>in/%d.ct", last_rank());
    }
    write_old_file();
    ct_error error;
    faulty_heap heap = {0};
    assert_status(convert_from(&heap, &error), CT_ERR_CORRUPT, &error);
    assert_nothing_changed();
    assert_all_blame(&error, last_rank(), text_of("in/%d.ct: ", last_rank()));
    assert_int_equal(error.offset, read_file(text_of("in/%d.ct", last_rank())).size - 1);
}

static void any_failure_of_mpi_io_on_one_rank_fails_all(void **state)
{
    (void)state;
    static const char *const calls[] = {"open", "write", "write nothing", "sync", "close"};
    for (size_t i = 0; i < CT_COUNT_OF(calls); i++) {
        failing_call = is_last() ? calls[i] : "";
        const char *cause = text_of("all.ct: cannot %.5s: ", calls[i]);
        assert_refused(own_tree(), "all.ct", CT_ERR_IO, last_rank(), cause);
    }
    failing_call = "";
}

static void short_writes_are_continued(void **state)
{
    (void)state;
    ct_tree *tree = own_tree();
    assert_ok(ct_mpi_save(MPI_COMM_WORLD, tree, "all.ct", NULL, NULL), NULL);
    failing_call = "write half";
    assert_ok(ct_mpi_save(MPI_COMM_WORLD, tree, "halves.ct", NULL, NULL), NULL);
    failing_call = "";
    assert_same_bytes(read_file("halves.ct"), read_file("all.ct"));
    ct_tree_free(tree);
}

static void a_limit_on_file_size_is_an_error_and_no_signal(void **state)
{
    (void)state;
    struct rlimit usual;
    assert_int_equal(getrlimit(RLIMIT_FSIZE, &usual), 0);
    struct rlimit low = {is_last() ? 1 << 20 : usual.rlim_cur, usual.rlim_max};
    assert_int_equal(setrlimit(RLIMIT_FSIZE, &low), 0);
    assert_refused(chain_of(is_last() ? 30000 : 1), "all.ct", CT_ERR_IO, last_rank(), "too large");
    assert_int_equal(setrlimit(RLIMIT_FSIZE, &usual), 0);
}

static void a_path_that_cannot_be_shared_is_refused(void **state)
{
    (void)state;
    assert_refused(own_tree(), "no/all.ct", CT_ERR_IO, 0, "no/all.ct: cannot create");
    assert_int_equal(refusal_of(own_tree(), "no/all.ct", CT_ERR_IO).system_error, ENOENT);
    if (own_rank() == 0) {
        output_of("mkfifo pipe");
    }
    static const char *const others[] = {"pipe", ".", "/dev/stdout", "all.ct.gz", "all.ctz"};
    for (size_t i = 0; i < CT_COUNT_OF(others); i++) {
        assert_refused(own_tree(), others[i], CT_ERR_ARGUMENT, 0, "a collective save");
    }
}

static void the_lowest_rank_that_disagrees_about_the_path_is_named(void **state)
{
    (void)state;
    if (last_rank() == 0) {
        assert_refused(own_tree(), NULL, CT_ERR_ARGUMENT, 0, "needs a tree and a path");
        return;
    }
    assert_refused(own_tree(), own_rank() ? "own.ct" : "all.ct", CT_ERR_ARGUMENT, 1,
                   "own.ct: rank 0 gave another path, all.ct");
    assert_refused(own_tree(), own_rank() ? NULL : "all.ct", CT_ERR_ARGUMENT, 1, "needs a tree");

    /* As on a disk that only one node has. */
    assert_true(!is_last() || chdir("..") == 0);
    ct_error error = refusal_of(own_tree(), "all.ct", CT_ERR_IO);
    assert_all_blame(&error, last_rank(), "cannot reach the file that rank 0 made");
    if (own_rank() == 0) {
        assert_string_equal(output_of("ls -A | grep -vxE '[.](out|err)' && cat all.ct"),
                            "all.ct\nold");
    }
}

static void a_rank_without_a_tree_fails_all(void **state)
{
    (void)state;
    assert_refused(is_last() ? NULL : own_tree(), "all.ct", CT_ERR_ARGUMENT, last_rank(),
                   "ct_mpi_save() needs a tree");
}

static ct_tree *tree_in(const char *unit)
{
    ct_builder *builder = new_builder();
    ct_builder_add_metadata(builder, CT_KEY_UNIT, ct_string_value(ct_str(unit)));
    record_outline(builder, "main:0+9000000000000000000");
    return finish_builder(builder);
}

static void trees_that_cannot_merge_are_named_by_rank(void **state)
{
    (void)state;
    const char *name = text_of("the tree of rank %d", last_rank());
    if (last_rank() > 0) {
        assert_refused(tree_in(is_last() ? "bytes" : "us"), "all.ct", CT_ERR_ARGUMENT, 0, name);
    }
    write_old_file();
    ct_tree *tree = tree_in(is_last() ? "s" : "ns");
    ct_error error;
    ct_mpi_save_options options = {.unit = "ns"};
    assert_status(ct_mpi_save(MPI_COMM_WORLD, tree, "all.ct", &options, &error), CT_ERR_LIMIT,
                  &error);
    assert_nothing_changed();
    assert_all_blame(&error, last_rank(), text_of("%s passes 64 bits", name));
    ct_tree_free(tree);
}

static void ranks_agree_on_a_step_of_their_own(void **state)
{
    (void)state;
    ct_error error = {.status = CT_ERR_IO};
    assert_ok(ct_mpi_agree(MPI_COMM_WORLD, CT_OK, &error), &error);
    assert_int_equal(error.status, CT_OK);

    ct_tree *tree = NULL;
    ct_status own = is_last() ? ct_load("missing.ct", NULL, &tree, &error) : CT_OK;
    assert_status(ct_mpi_agree(MPI_COMM_WORLD, own, &error), CT_ERR_IO, &error);
    assert_all_blame(&error, last_rank(), "missing.ct: cannot open");
    assert_status(ct_mpi_agree(MPI_COMM_WORLD, own, NULL), CT_ERR_IO, NULL);

    assert_status(ct_mpi_agree(MPI_COMM_NULL, CT_OK, &error), CT_ERR_ARGUMENT, &error);
    assert_contains(error.message, "intracommunicator");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        job_test(any_refusal_of_memory_on_any_rank_fails_the_save_for_all),
        job_test(any_refusal_of_memory_on_any_rank_fails_the_conversion_for_all),
        job_test(any_refusal_of_memory_on_any_rank_fails_a_query_for_all),
        job_test(a_bad_input_fails_all_ranks_and_keeps_its_offset),
        job_test(any_failure_of_mpi_io_on_one_rank_fails_all),
        job_test(short_writes_are_continued),
        job_test(a_limit_on_file_size_is_an_error_and_no_signal),
        job_test(a_path_that_cannot_be_shared_is_refused),
        job_test(the_lowest_rank_that_disagrees_about_the_path_is_named),
        job_test(a_rank_without_a_tree_fails_all),
        job_test(trees_that_cannot_merge_are_named_by_rank),
        job_test(ranks_agree_on_a_step_of_their_own),
    };
    /* Outside MPI_Init() and MPI_Finalize(), MPI itself would end the program. */
    bool refuses_early = ct_mpi_agree(MPI_COMM_WORLD, CT_OK, NULL) == CT_ERR_ARGUMENT;
    int result = RUN_JOB(tests);
    bool refuses_late = ct_mpi_agree(MPI_COMM_WORLD, CT_OK, NULL) == CT_ERR_ARGUMENT;
    return refuses_early && refuses_late ? result : 1;
}
