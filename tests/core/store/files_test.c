/* Loading and saving plain files, wherever a path may lead. */
#include "support/faulty_heap.h"
#include "support/places.h"
#include "support/shell.h"
#include "support/trees.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#define OUTLINE "main:0+9{n=1}[read:1+2] @1.2.0 work:0+5"

static int make_tree(void **state)
{
    *state = tree_of(OUTLINE);
    return 0;
}

static int free_tree(void **state)
{
    ct_tree_free(*state);
    return 0;
}

static void assert_holds_the_tree(const char *path)
{
    ct_tree *tree = load_file(path);
    assert_string_equal(outline_of(tree), OUTLINE);
    ct_tree_free(tree);
}

static ct_error load_failure(const char *path, ct_status expected)
{
    ct_tree *tree = NULL;
    ct_error error;
    assert_status(ct_load(path, NULL, &tree, &error), expected, &error);
    assert_null(tree);
    return error;
}

static void a_load_names_the_path_and_the_cause(void **state)
{
    (void)state;
    ct_error error = load_failure("missing.ct", CT_ERR_IO);
    assert_int_equal(error.system_error, ENOENT);
    assert_string_equal(error.message, "missing.ct: cannot open: No such file or directory");

    error = load_failure(".", CT_ERR_IO);
    assert_int_equal(error.system_error, EISDIR);
    assert_contains(error.message, "directory");

    write_file("empty.ct", ct_str(""));
    assert_contains(load_failure("empty.ct", CT_ERR_TRUNCATED).message,
                    "empty.ct: the file is empty");
}

static void a_path_cannot_crowd_out_the_cause_or_reach_the_terminal(void **state)
{
    (void)state;
    ct_error error = load_failure(text_of("%0200d/%0200d/%0200d/\033[2J", 0, 0, 0), CT_ERR_IO);
    assert_contains(error.message, "/\\x1b[2J: cannot open");

    char controls[201] = {0};
    memset(controls, '\033', sizeof controls - 1);
    assert_contains(load_failure(controls, CT_ERR_IO).message, "\\x1b: cannot open: No such file");
}

static void missing_arguments_are_an_error(void **state)
{
    ct_tree *tree = NULL;
    ct_bytes bytes;
    assert_int_equal(ct_load(NULL, NULL, &tree, NULL), CT_ERR_ARGUMENT);
    assert_int_equal(ct_load("a.ct", NULL, NULL, NULL), CT_ERR_ARGUMENT);
    assert_int_equal(ct_load_memory(NULL, 1, NULL, &tree, NULL), CT_ERR_ARGUMENT);
    assert_int_equal(ct_load_memory(NULL, 0, NULL, &tree, NULL), CT_ERR_TRUNCATED);
    assert_int_equal(ct_save(NULL, "a.ct", NULL, NULL), CT_ERR_ARGUMENT);
    assert_int_equal(ct_save(*state, NULL, NULL, NULL), CT_ERR_ARGUMENT);
    assert_int_equal(ct_save_memory(NULL, NULL, &bytes, NULL), CT_ERR_ARGUMENT);
    assert_int_equal(ct_walk(NULL, NULL, NULL), CT_ERR_ARGUMENT);
    assert_int_equal(ct_verify(NULL, NULL, NULL), CT_ERR_ARGUMENT);
    ct_tree_free(NULL);
    ct_bytes_free(NULL);
}

static void bytes_are_copied_unless_they_are_borrowed(void **state)
{
    ct_string file = bytes_of(*state);
    char *bytes = memcpy(scratch_memory(file.size), file.data, file.size);
    ct_tree *borrower = NULL;
    const ct_load_options borrow = {.borrow = true};
    assert_ok(ct_load_memory(bytes, file.size, &borrow, &borrower, NULL), NULL);
    assert_ptr_equal(ct_thread_sequence(ct_tree_thread(borrower, 1)).encoded,
                     bytes + file.size - sizeof(uint64_t));
    ct_tree_free(borrower);

    ct_tree *copy = load_bytes((ct_string){bytes, file.size});
    memset(bytes, 0xff, file.size);
    assert_string_equal(outline_of(copy), OUTLINE);
    ct_tree_free(copy);
}

static void a_small_file_takes_little_memory(void **state)
{
    (void)state;
    faulty_heap heap = {0};
    const ct_load_options options = {.allocator = allocator_of(&heap)};
    ct_tree *tree = NULL;
    assert_ok(ct_load(fixture_path("reference-edges.ct"), &options, &tree, NULL), NULL);
    assert_in_range(heap.peak_bytes, 1, 16 << 10);
    ct_tree_free(tree);
}

static void a_save_replaces_the_file_and_leaves_nothing_beside_it(void **state)
{
    output_of("mkdir alone && echo old >alone/tree.ct && ln alone/tree.ct other-name");
    ct_error error = {.status = CT_ERR_IO, .message = "stale"};
    assert_ok(ct_save(*state, "alone/tree.ct", &(ct_save_options){.sync = true}, &error), &error);
    assert_int_equal(error.status, CT_OK);
    assert_holds_the_tree("alone/tree.ct");
    assert_string_equal(output_of("ls -A alone"), "tree.ct\n");
    assert_text(read_file("other-name"), "old\n"); /* the old file was never written to */
}

static void the_longest_name_can_be_saved_to(void **state)
{
    const char *name = text_of("%0255d", 0);
    save_file(*state, name);
    assert_holds_the_tree(name);
}

static void saving_through_links_keeps_them(void **state)
{
    output_of("mkdir -p links/real && echo old >links/real/tree.ct && cd links && "
              "ln -s real/tree.ct inner && ln -s \"$PWD/inner\" outer && ln -s real/new.ct ahead");
    save_file(*state, "links/outer");
    save_file(*state, "links/ahead");
    output_of("test -L links/outer && test -L links/inner && test -L links/ahead");
    assert_holds_the_tree("links/real/tree.ct");
    assert_holds_the_tree("links/real/new.ct");
}

static void assert_save_fails(const ct_tree *tree, const char *path, int system_error)
{
    ct_error error;
    assert_status(ct_save(tree, path, NULL, &error), CT_ERR_IO, &error);
    assert_int_equal(error.system_error, system_error);
    assert_contains(error.message, strerror(system_error));
}

static void a_save_that_cannot_be_done_says_why(void **state)
{
    output_of("mkdir folder && ln -s loop loop");
    assert_save_fails(*state, "no/such/folder.ct", ENOENT);
    assert_save_fails(*state, "", ENOENT);
    assert_save_fails(*state, "folder", EISDIR);
    assert_save_fails(*state, "loop", ELOOP);
    assert_save_fails(*state, "/dev/full", ENOSPC);
    assert_save_fails(*state, "/dev/fd/999", EBADF);
    assert_save_fails(*state, text_of("%05000d", 0), ENAMETOOLONG);
}

static void a_named_pipe_is_written_directly(void **state)
{
    assert_int_equal(mkfifo("pipe", 0600), 0);
    int reader = open("pipe", O_RDONLY | O_NONBLOCK);
    assert_ok(ct_save(*state, "pipe", &(ct_save_options){.sync = true}, NULL), NULL);
    assert_holds_the_tree(text_of("/dev/fd/%d", reader));
    close(reader);
    output_of("test -p pipe");
}

static void a_closed_pipe_is_an_error_and_not_a_signal(void **state)
{
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    close(ends[0]);
    assert_save_fails(*state, text_of("/dev/fd/%d", ends[1]), EPIPE);
    close(ends[1]);
}

static void an_inherited_descriptor_keeps_its_file_and_its_place(void **state)
{
    write_file("log", ct_str("before"));
    int log = open("log", O_RDWR | O_APPEND);
    save_file(*state, text_of("/dev/fd/%d", log));
    assert_int_equal(lseek(log, 6, SEEK_SET), 6);
    assert_holds_the_tree(text_of("/proc/self/fd/%d", log));
    close(log);
    assert_memory_equal(read_file("log").data, "beforeDFTCGRP2", 14);
}

static ct_status load_and_save(const ct_allocator *allocator, void *context)
{
    (void)context;
    ct_tree *tree = NULL;
    ct_bytes bytes = {0};
    const ct_load_options options = {.allocator = allocator};
    ct_status status = ct_load(fixture_path("reference-io.ct"), &options, &tree, NULL);
    if (status == CT_OK) {
        status = ct_save(tree, "swept.ct", NULL, NULL);
    }
    if (status == CT_OK) {
        status = ct_save_memory(tree, NULL, &bytes, NULL);
    }
    ct_tree_free(tree);
    ct_bytes_free(&bytes);
    return status;
}

static void running_out_of_memory_leaks_nothing(void **state)
{
    (void)state;
    sweep_allocations(load_and_save, NULL);
}

#define test_with_tree(test) cmocka_unit_test_setup_teardown(test, make_tree, free_tree)

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_load_names_the_path_and_the_cause),
        cmocka_unit_test(a_path_cannot_crowd_out_the_cause_or_reach_the_terminal),
        test_with_tree(missing_arguments_are_an_error),
        test_with_tree(bytes_are_copied_unless_they_are_borrowed),
        cmocka_unit_test(a_small_file_takes_little_memory),
        test_with_tree(a_save_replaces_the_file_and_leaves_nothing_beside_it),
        test_with_tree(the_longest_name_can_be_saved_to),
        test_with_tree(saving_through_links_keeps_them),
        test_with_tree(a_save_that_cannot_be_done_says_why),
        test_with_tree(a_named_pipe_is_written_directly),
        test_with_tree(a_closed_pipe_is_an_error_and_not_a_signal),
        test_with_tree(an_inherited_descriptor_keeps_its_file_and_its_place),
        cmocka_unit_test(running_out_of_memory_leaks_nothing),
    };
    return RUN_TESTS(tests);
}
