/* Many threads on one tree, and one load or save on many threads. */
#include "core/store/encoded.h"
#include "support/exercise.h"
#include "support/faulty_heap.h"
#include "support/random_tree.h"
#include "support/trees.h"

#include <fcntl.h>
#include <pthread.h>
#include <unistd.h>

enum {
    READERS = 8
};

typedef struct reader {
    pthread_t thread;
    pthread_barrier_t *start;
    const ct_tree *tree;
    const char *broken;
} reader;

static void *read_save_and_load(void *argument)
{
    reader *self = argument;
    pthread_barrier_wait(self->start);
    self->broken = broken_promise(self->tree);
    ct_tree *loaded = NULL;
    if (ct_save(self->tree, "shared.ct.gz", &(ct_save_options){.level = 1}, NULL) != CT_OK ||
        ct_load("shared.ct.gz", NULL, &loaded, NULL) != CT_OK ||
        !are_same_trees(loaded, self->tree)) {
        self->broken = "threads may save to one path and load from it";
    }
    ct_tree_free(loaded);
    return NULL;
}

/* Frees the tree. Nothing has read it yet, so any work that it puts off would race here. */
static void share_among_readers(ct_tree *tree)
{
    pthread_barrier_t start;
    assert_int_equal(pthread_barrier_init(&start, NULL, READERS), 0);
    reader readers[READERS];
    for (size_t i = 0; i < READERS; i++) {
        readers[i] = (reader){.start = &start, .tree = tree};
        assert_int_equal(pthread_create(&readers[i].thread, NULL, read_save_and_load, &readers[i]),
                         0);
    }
    for (size_t i = 0; i < READERS; i++) {
        assert_int_equal(pthread_join(readers[i].thread, NULL), 0);
    }
    for (size_t i = 0; i < READERS; i++) {
        assert_text(ct_str(readers[i].broken), "");
    }
    pthread_barrier_destroy(&start);
    ct_tree_free(tree);
}

static void many_threads_read_one_built_loaded_or_mapped_tree(void **state)
{
    (void)state;
    for (tree_style style = TREE_TIDY; style <= TREE_TANGLED; style++) {
        ct_tree *built = random_tree(style, style, 400);
        save_file(built, "tree.ct");
        share_among_readers(built);
        share_among_readers(load_file("tree.ct"));
        share_among_readers(load_file_with("tree.ct", (ct_load_options){.map = true}));
    }
}

static void gzip_workers_share_the_callers_allocator(void **state)
{
    (void)state;
    ct_tree *original = chain_of(60000);
    ct_string expected = encoded_as(original, CT_ENCODING_GZIP);
    faulty_heap heap = {0};
    ct_tree *tree = load_bytes_with(expected, (ct_load_options){allocator_of(&heap), .threads = 4});
    assert_true(are_same_trees(tree, original));

    ct_save_options options = {CT_ENCODING_GZIP, .level = 1, .threads = 4};
    ct_bytes saved;
    assert_ok(ct_save_memory(tree, &options, &saved, NULL), NULL);
    assert_same_bytes((ct_string){saved.data, saved.size}, expected);
    ct_bytes_free(&saved);
    ct_tree_free(tree);
    ct_tree_free(original);
    assert_int_equal(heap.live_bytes, 0);
}

typedef struct pipe_writer {
    const ct_tree *tree;
    const char *path;
    int descriptor;
    ct_status status;
} pipe_writer;

static void *save_and_close(void *argument)
{
    pipe_writer *self = argument;
    self->status = ct_save(self->tree, self->path, NULL, NULL);
    close(self->descriptor);
    return NULL;
}

/* The tree is many times what a pipe holds, so each end meets EAGAIN. */
static void a_tree_passes_through_a_pipe_that_does_not_block(void **state)
{
    (void)state;
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    assert_int_equal(fcntl(ends[0], F_SETFL, O_NONBLOCK), 0);
    assert_int_equal(fcntl(ends[1], F_SETFL, O_NONBLOCK), 0);
    ct_tree *original = chain_of(30000);
    pipe_writer writer = {original, text_of("/dev/fd/%d", ends[1]), ends[1], CT_ERR_CANCELLED};
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, save_and_close, &writer), 0);
    ct_tree *loaded = load_file(text_of("/dev/fd/%d", ends[0]));
    assert_int_equal(pthread_join(thread, NULL), 0);
    assert_ok(writer.status, NULL);
    assert_true(are_same_trees(loaded, original));
    close(ends[0]);
    ct_tree_free(loaded);
    ct_tree_free(original);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(many_threads_read_one_built_loaded_or_mapped_tree),
        cmocka_unit_test(gzip_workers_share_the_callers_allocator),
        cmocka_unit_test(a_tree_passes_through_a_pipe_that_does_not_block),
    };
    return RUN_TESTS(tests);
}
