/* Jobs of several ranks. */
#include "profiler/programs.h"

#include <calltree/analyze.h>
#include <time.h>

static const ct_value *thread_entry(const ct_tree *tree, const char *key)
{
    return ct_metadata_find(ct_thread_metadata(ct_tree_thread(tree, 0)), key);
}

static void the_launchers_variables_give_the_rank_and_name_the_file(void **state)
{
    (void)state;
    static const struct {
        const char *environment;
        int rank; /* -1 for a lone process */
    } launches[] = {
        {"OMPI_COMM_WORLD_RANK=2 OMPI_COMM_WORLD_SIZE=4", 2},
        {"PMI_RANK=0 PMI_SIZE=4", 0},
        {"PMIX_RANK=3", 3},
        {"PALS_RANKID=0", 0},
        {"FLUX_TASK_RANK=1 FLUX_JOB_SIZE=2", 1},
        {"SLURM_PROCID=5 SLURM_STEP_NUM_TASKS=8", 5},
        {"PMI_RANK=6 PMI_SIZE=8 SLURM_PROCID=1 SLURM_STEP_NUM_TASKS=2", 6},
        {"PMI_RANK=0 PMI_SIZE=1 SLURM_PROCID=1 SLURM_STEP_NUM_TASKS=2", -1},
        {"PMIX_RANK=0 SLURM_PROCID=0 SLURM_STEP_NUM_TASKS=1", -1},
        {"SLURM_PROCID=0 SLURM_NTASKS=8", -1},
    };
    for (size_t i = 0; i < CT_COUNT_OF(launches); i++) {
        int rank = launches[i].rank;
        const char *file = rank < 0 ? "run.ctz" : text_of("run.rank-%d.ctz", rank);
        run_quietly_in_out(text_of("%s %s", launches[i].environment, built_program("zoned")));
        assert_files(file);
        ct_tree *tree = load_file(text_of("out/%s", file));
        const ct_value *stored = thread_entry(tree, CT_KEY_RANK);
        assert_int_equal(stored ? (int)stored->as.u64 : -1, rank);
        ct_tree_free(tree);
    }
}

static void a_file_has_its_hosts_name_and_lies_on_the_wall_clock(void **state)
{
    (void)state;
    int64_t before = time(NULL);
    run_quietly_in_out(built_program("zoned"));
    ct_tree *tree = load_file("out/run.ctz");
    int64_t start = (int64_t)node_with_id(ct_tree_thread(tree, 0), 1).start;
    assert_in_range((ct_tree_measure(tree).origin + start) / 1000000000, before, time(NULL) + 1);
    assert_string_equal(text_of("%s\n", thread_entry(tree, CT_KEY_HOST_NAME)->as.string.data),
                        output_of("uname -n"));
    ct_tree_free(tree);
}

static void journals_may_lie_in_another_directory(void **state)
{
    (void)state;
    run_in_out(text_of("mkdir local && PMI_RANK=1 PMI_SIZE=2 CALLTREE_JOURNAL=local %s kill",
                       built_program("zoned")));
    assert_files("local/run.rank-1.ctj");
    assert_contains(run_quietly_in_out(text_of("mkdir local && calltree record --journals local "
                                               "sh -c '\"$0\" plain; ls local' %s",
                                               built_program("unlinked_subject"))),
                    "calltree-record-");
    assert_files("calltree.ctz");
}

static const char *ranks_in(const char *files)
{
    return output_of(
        "calltree report %s --flat --depth 1 --by process | grep -o '^ *rank [0-9]*\\| "
        "rank [0-9]*,' | tr -dc 0-9",
        files);
}

static void mpiexec_gives_ranks_before_the_command_or_after_it_or_without_it(void **state)
{
    (void)state;
    require_program("mpiexec");
    const char *subject = built_program("unlinked_subject");
    run_quietly_in_out(text_of("mpiexec -n 4 calltree record -o run.ctz -- %s plain", subject));
    assert_files("run.rank-0.ctz run.rank-1.ctz run.rank-2.ctz run.rank-3.ctz");
    assert_string_equal(ranks_in("out"), "0123");

    run_quietly_in_out(text_of("calltree record -o run.ctz -- mpiexec -n 4 %s plain", subject));
    assert_files("run.ctz");
    assert_string_equal(ranks_in("out"), "0123");

    run_quietly_in_out(text_of("mpiexec -n 8 %s", built_program("zoned")));
    assert_string_equal(ranks_in("out"), "01234567");
}

/* Runs its blocks of sh in turn. */
static void the_guide_leads_from_mpiexec_to_a_heat_map(void **state)
{
    (void)state;
    require_program("mpiexec");
    require_program("mpicc");
    run_quietly_in_out(text_of("ln -s '%s' examples && "
                               "awk '/^```$/ { on = 0 } on; /^```sh$/ { on = 1 }' '%s' >guide && "
                               "sh -e guide",
                               source_path("examples"), source_path("docs/recording-mpi.md")));
    assert_string_equal(ranks_in("out/job.ctz"), "0123");
    assert_contains(read_file("out/ranks.svg").data, "rank 3");
    assert_int_equal(figure_of("out/job.ctz", "compute", "calls"), 4 * 20);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_launchers_variables_give_the_rank_and_name_the_file),
        cmocka_unit_test(a_file_has_its_hosts_name_and_lies_on_the_wall_clock),
        cmocka_unit_test(journals_may_lie_in_another_directory),
        cmocka_unit_test(mpiexec_gives_ranks_before_the_command_or_after_it_or_without_it),
        cmocka_unit_test(the_guide_leads_from_mpiexec_to_a_heat_map),
    };
    return RUN_TESTS(tests);
}
