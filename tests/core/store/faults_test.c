/* Refused allocations, failed calls, kills, full disks and rival writers. */
#include "core/base/value.h"
#include "core/store/encoded.h"
#include "support/exercise.h"
#include "support/faulty_heap.h"
#include "support/faulty_io.h"
#include "support/random_tree.h"
#include "support/shell.h"
#include "support/trees.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

/* In the order of ct_encoding. */
static const char *const targets[] = {"tree.ct", "tree.ct.gz", "tree.ctz"};

/* ---- Loading --------------------------------------------------------------------------------- */

typedef struct loading {
    const char *path;
    ct_load_options options;
    bool is_from_memory;
    ct_tree *expected;
} loading;

static ct_status load_once(void *context, ct_error *error)
{
    const loading *load = context;
    ct_tree *tree = NULL;
    ct_string bytes = load->is_from_memory ? read_file(load->path) : ct_str("");
    ct_status status = load->is_from_memory
                           ? ct_load_memory(bytes.data, bytes.size, &load->options, &tree, error)
                           : ct_load(load->path, &load->options, &tree, error);
    assert_int_equal(error->status, status);
    assert_true((status == CT_OK) == (tree != NULL));
    assert_true(!tree || total_nodes(tree) == total_nodes(load->expected));
    assert_true(!tree || load->options.allocator || are_same_trees(tree, load->expected));
    ct_tree_free(tree);
    return status;
}

static ct_status load_with_allocator(const ct_allocator *allocator, void *context)
{
    loading load = *(const loading *)context;
    load.options.allocator = allocator;
    ct_error error;
    return load_once(&load, &error);
}

static void write_inputs(void)
{
    ct_tree *small = random_tree(3, TREE_WILD, 200);
    ct_tree *large = tree_of_three_members();
    save_file(small, "small.ct");
    save_file(small, "small.ct.gz");
    save_file(small, "small.ctz");
    save_file(small, "small.ctz.gz");
    save_file(large, "large.ct");
    save_file(large, "large.ct.gz");
    save_file(large, "large.ctz");
    output_of("head -c 15000 small.ct >cut.ct; head -c 4000 small.ct.gz >cut.ct.gz");
    ct_tree_free(small);
    ct_tree_free(large);
}

static void every_way_of_loading_survives_every_fault(void **state)
{
    (void)state;
    write_inputs();
    loading loads[] = {
        {.path = "small.ct"},
        {.path = "large.ct"},
        {.path = "small.ct.gz"},
        {.path = "large.ct.gz"},
        {.path = "large.ct.gz", .options.threads = 2},
        {.path = "small.ctz"},
        {.path = "small.ctz.gz"},
        {.path = "large.ctz", .options.threads = 2},
        {.path = "small.ct", .options.map = true},
        {.path = "cut.ct", .options.salvage = true},
        {.path = "cut.ct", .options = {.salvage = true, .map = true}},
        {.path = "cut.ct.gz", .options.salvage = true},
        {.path = "small.ct", .is_from_memory = true},
        {.path = "small.ct", .options.borrow = true, .is_from_memory = true},
        {.path = "small.ct.gz", .is_from_memory = true},
    };
    for (loading *load = loads; load < loads + CT_COUNT_OF(loads); load++) {
        load->expected = load_file_with(load->path, load->options);
        sweep_allocations(load_with_allocator, load);
        if (!load->is_from_memory) {
            sweep_io_faults(&(io_sweep){.run = load_once, .context = load});
        }
        ct_tree_free(load->expected);
    }
}

/* The descriptor is past the file's start, so that its size is unknown, as a pipe's is. */
static void seek_to_tree(void *context)
{
    const loading *load = context;
    int descriptor = (int)strtol(strrchr(load->path, '/') + 1, NULL, 10);
    assert_int_equal(lseek(descriptor, 1, SEEK_SET), 1);
}

static ct_status load_stream_with_allocator(const ct_allocator *allocator, void *context)
{
    seek_to_tree(context);
    return load_with_allocator(allocator, context);
}

static void a_load_that_reads_on_another_thread_survives_every_fault(void **state)
{
    (void)state;
    ct_tree *tree = chain_of(32000);
    save_file(tree, "long.ct");
    loading load = {.path = "long.ct", .options.threads = 2, .expected = tree};
    sweep_allocations(load_with_allocator, &load);
    sweep_io_faults(&(io_sweep){.run = load_once, .context = &load});
    ct_tree_free(tree);
}

static void loading_a_stream_survives_every_fault(void **state)
{
    (void)state;
    write_inputs();
    output_of("printf x | cat - small.ct >stream");
    int descriptor = open("stream", O_RDONLY);
    loading load = {.path = text_of("/dev/fd/%d", descriptor), .expected = load_file("small.ct")};
    sweep_allocations(load_stream_with_allocator, &load);
    sweep_io_faults(&(io_sweep){.prepare = seek_to_tree, .run = load_once, .context = &load});
    ct_tree_free(load.expected);
    close(descriptor);
}

/* ---- Building and reading -------------------------------------------------------------------- */

static ct_status build_walk_and_verify(const ct_allocator *allocator, void *context)
{
    ct_builder *builder = NULL;
    ct_tree *tree = NULL;
    ct_status status =
        ct_builder_new(&(ct_builder_options){.allocator = allocator}, &builder, NULL);
    if (status == CT_OK) {
        record_model(builder, context);
        record_outline(builder, "@7.7.0 main:0+9[read:1+2{path=\"a\",size=4} write:4+2]");
        status = ct_builder_finish(builder, 0, &tree, NULL);
    }
    if (status == CT_OK) {
        status = ct_walk(ct_tree_thread(tree, 0), &(ct_visitor){0}, NULL);
    }
    if (status == CT_OK) {
        status = ct_verify(tree, NULL, NULL);
    }
    ct_builder_free(builder);
    ct_tree_free(tree);
    return status;
}

static void building_walking_and_verifying_survive_every_refusal(void **state)
{
    (void)state;
    for (uint64_t seed = 0; seed < 3; seed++) {
        tree_model model = random_model(seed, TREE_WILD, 100);
        sweep_allocations(build_walk_and_verify, &model);
    }
}

/* ---- Saving ---------------------------------------------------------------------------------- */

typedef struct saving {
    const char *path;
    ct_save_options options;
    ct_tree *tree;
    ct_string plain;
    ct_string old_file; /* empty if there is to be none */
    ct_string new_file;
} saving;

static saving saving_to(const char *path, ct_tree *tree, unsigned threads)
{
    saving save = {path, {.level = 1, .threads = threads}, .tree = tree};
    save.plain = bytes_of(tree);
    save.old_file = ct_str("the old file");
    assert_ok(ct_save(tree, path, &save.options, NULL), NULL);
    save.new_file = read_file(path);
    return save;
}

static void put_old_file(void *context)
{
    const saving *save = context;
    remove(save->path);
    if (save->old_file.size > 0) {
        write_file(save->path, save->old_file);
        assert_int_equal(chmod(save->path, 0640), 0);
    }
}

static ct_status save_once(void *context, ct_error *error)
{
    const saving *save = context;
    return ct_save(save->tree, save->path, &save->options, error);
}

/* Only a kill, or a failure to sync the directory, can come after the new file is in place. */
static void check_target(void *context, ct_status status)
{
    const saving *save = context;
    struct stat file;
    bool exists = stat(save->path, &file) == 0;
    ct_string content = exists ? read_file(save->path) : ct_str("");
    bool may_be_new = status == CT_OK || status == CT_ERR_CANCELLED || save->options.sync;
    assert_true((may_be_new && ct_string_equal(content, save->new_file)) ||
                (status != CT_OK && ct_string_equal(content, save->old_file)));
    assert_true(!exists || content.size > 0);
    assert_true(save->old_file.size == 0 || (file.st_mode & 0777) == 0640);
}

/* Saving takes its memory from the tree's allocator. */
static ct_status save_with_allocator(const ct_allocator *allocator, void *context)
{
    saving save = *(const saving *)context;
    put_old_file(&save);
    ct_load_options options = {.allocator = allocator, .borrow = true};
    ct_status status = ct_load_memory(save.plain.data, save.plain.size, &options, &save.tree, NULL);
    if (status == CT_OK) {
        status = save_once(&save, NULL);
    }
    check_target(&save, status);
    assert_int_equal(temporary_file_count(), 0);
    ct_tree_free(save.tree);
    return status;
}

static void a_failed_or_killed_save_leaves_the_old_file_or_the_new(void **state)
{
    (void)state;
    ct_tree *tree = random_tree(5, TREE_WILD, 100);
    for (size_t i = 0; i < 4 * CT_COUNT_OF(targets) + 4; i++) {
        refuse_io_call(i < 4 ? "open_unnamed" : NULL, ENOTSUP);
        saving save = saving_to(targets[i / 4 % CT_COUNT_OF(targets)], tree, 1);
        save.options.sync = i % 2 == 1;
        save.old_file.size = i % 4 < 2 ? save.old_file.size : 0;
        io_sweep sweep = {put_old_file, save_once, check_target, &save};
        sweep_io_faults(&sweep);
        sweep_kills(&sweep);
        sweep_allocations(save_with_allocator, &save);
    }
    ct_tree_free(tree);
}

static void a_save_of_several_members_survives_every_fault(void **state)
{
    (void)state;
    ct_tree *tree = tree_of_three_members();
    for (unsigned threads = 1; threads <= 2; threads++) {
        saving save = saving_to("tree.ct.gz", tree, threads);
        sweep_io_faults(&(io_sweep){put_old_file, save_once, check_target, &save});
        sweep_allocations(save_with_allocator, &save);
    }
    ct_tree_free(tree);
}

static ct_status save_to_memory(const ct_allocator *allocator, void *context)
{
    const saving *save = context;
    ct_tree *tree = NULL;
    ct_bytes bytes = {0};
    ct_load_options options = {.allocator = allocator};
    ct_status status = ct_load_memory(save->plain.data, save->plain.size, &options, &tree, NULL);
    if (status == CT_OK) {
        status = ct_save_memory(tree, &save->options, &bytes, NULL);
    }
    ct_tree_free(tree);
    assert_same_bytes((ct_string){bytes.data, bytes.size},
                      status == CT_OK ? save->new_file : ct_str(""));
    ct_bytes_free(&bytes);
    return status;
}

static void saving_to_memory_survives_every_refusal(void **state)
{
    (void)state;
    ct_tree *tree = random_tree(5, TREE_WILD, 100);
    for (size_t i = 0; i < CT_COUNT_OF(targets); i++) {
        saving save = saving_to(targets[i], tree, 1);
        save.options.encoding = (ct_encoding)(CT_ENCODING_PLAIN + i);
        sweep_allocations(save_to_memory, &save);
    }
    ct_tree_free(tree);
}

static ct_status save_within(saving *save, size_t most_bytes, ct_error *error)
{
    struct rlimit usual;
    assert_int_equal(getrlimit(RLIMIT_FSIZE, &usual), 0);
    assert_int_equal(setrlimit(RLIMIT_FSIZE, &(struct rlimit){most_bytes, usual.rlim_max}), 0);
    ct_status status = save_once(save, error);
    assert_int_equal(setrlimit(RLIMIT_FSIZE, &usual), 0);
    return status;
}

/* The limit raises SIGXFSZ, which would end this program if the library let it through. */
static void a_full_disk_leaves_the_old_file_and_nothing_else(void **state)
{
    (void)state;
    ct_tree *tree = tree_of_three_members();
    for (size_t i = 0; i < CT_COUNT_OF(targets); i++) {
        saving save = saving_to(targets[i], tree, 2);
        size_t size = save.new_file.size;
        const size_t limits[] = {0, 1, size / 2, size - 1, size};
        for (size_t k = 0; k < CT_COUNT_OF(limits); k++) {
            put_old_file(&save);
            ct_error error;
            ct_status status = save_within(&save, limits[k], &error);
            assert_status(status, limits[k] < size ? CT_ERR_IO : CT_OK, &error);
            assert_int_equal(error.system_error, limits[k] < size ? EFBIG : 0);
            check_target(&save, status);
            assert_int_equal(temporary_file_count(), 0);
        }
    }
    ct_tree_free(tree);
}

static pid_t start_saving(saving *save, int times)
{
    pid_t child = fork();
    assert_true(child >= 0);
    if (child == 0) {
        while (times > 0 && save_once(save, NULL) == CT_OK) {
            times--;
        }
        _exit(times > 0);
    }
    return child;
}

static void rival_savers_and_a_reader_only_ever_meet_a_whole_file(void **state)
{
    (void)state;
    saving first = saving_to("shared.ct", random_tree(1, TREE_TIDY, 3000), 1);
    saving second = saving_to("shared.ct", random_tree(2, TREE_TIDY, 2000), 1);
    const pid_t children[] = {start_saving(&first, 30), start_saving(&second, 30)};
    for (size_t ended = 0; ended < CT_COUNT_OF(children);) {
        int ending = 0;
        ended += waitpid(children[ended], &ending, WNOHANG) != 0;
        assert_int_equal(ending, 0);
        ct_tree *seen = load_file("shared.ct");
        assert_true(are_same_trees(seen, first.tree) || are_same_trees(seen, second.tree));
        ct_tree_free(seen);
    }
    assert_int_equal(temporary_file_count(), 0);
    ct_tree_free(first.tree);
    ct_tree_free(second.tree);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        /* First, since forking grows slow as a sanitized process grows. */
        cmocka_unit_test(a_failed_or_killed_save_leaves_the_old_file_or_the_new),
        cmocka_unit_test(every_way_of_loading_survives_every_fault),
        cmocka_unit_test(a_load_that_reads_on_another_thread_survives_every_fault),
        cmocka_unit_test(loading_a_stream_survives_every_fault),
        cmocka_unit_test(building_walking_and_verifying_survive_every_refusal),
        cmocka_unit_test(a_save_of_several_members_survives_every_fault),
        cmocka_unit_test(saving_to_memory_survives_every_refusal),
        cmocka_unit_test(a_full_disk_leaves_the_old_file_and_nothing_else),
        cmocka_unit_test(rival_savers_and_a_reader_only_ever_meet_a_whole_file),
    };
    return RUN_TESTS(tests);
}
