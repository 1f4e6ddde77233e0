/* Replacing a file destroys nothing and leaves nothing behind, whatever the file system lacks. */
#include "cli/cli.h"
#include "core/io/file.h"
#include "core/io/output.h"
#include "support/faulty_io.h"
#include "support/shell.h"
#include "support/trees.h"

#include <calltree/convert.h>
#include <calltree/record.h>
#include <errno.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

static void replace(const char *path)
{
    ct_output output;
    ct_error error;
    ct_status status = ct_output_open(&output, path, &error);
    if (status == CT_OK) {
        status = output.sink.write(&output.sink, "new", 3, &error);
    }
    assert_ok(ct_output_close(&output, status, true, &error), &error);
    assert_text(read_file(path), "new");
}

static void a_file_system_may_lack_permissions_syncing_or_unnamed_files(void **state)
{
    (void)state;
    const char *const calls[] = {"fchmod", "fsync", "open_unnamed"};
    const int causes[] = {ENOSYS, ENOTSUP, EINVAL};
    for (size_t i = 0; i < 9; i++) {
        write_file("plain", ct_str("old"));
        refuse_io_call(calls[i / 3], causes[i % 3]);
        replace("plain");
    }
    refuse_io_call(NULL, 0);
    assert_int_equal(temporary_file_count(), 0);
}

static void require_linux(void)
{
    int descriptor = ct_os_open_unnamed(".", 0600);
    if (descriptor < 0) {
        skip(); /* the portable build, which is no fault of the machine's */
    }
    close(descriptor);
}

static void a_replacement_has_the_old_access_list_and_no_other(void **state)
{
    (void)state;
    require_linux();
    require_program("setfacl");
    if (run("mkdir lists && touch lists/with lists/without && chmod 600 lists/with && "
            "setfacl -m u:12345:rw lists/with && setfacl -d -m u:54321:rw lists")
            .exit_status != 0) {
        skip_without("a file system with access lists");
    }
    const char *before = output_of("getfacl -n lists/*");
    assert_contains(before, "user:12345:rw-\ngroup::---");
    replace("lists/with");
    replace("lists/without");
    assert_string_equal(output_of("getfacl -n lists/*"), before);
}

static void assert_signal_leaves_only_the_old_file(int number, bool is_guarded)
{
    output_of("mkdir -p ended && echo old >ended/out && ln -sf ended/out link");
    pid_t child = fork();
    if (child == 0) {
        signal(number, SIG_DFL);
        if (is_guarded) {
            refuse_io_call("open_unnamed", ENOTSUP);
            const char *path = NULL;
            cli_read_output(&(cli_option){.target = &path}, "link");
        }
        ct_output output;
        if (ct_output_open(&output, "link", NULL) == CT_OK) {
            output.sink.write(&output.sink, "new", 3, NULL);
            raise(number);
        }
        _exit(1);
    }
    int ending = 0;
    assert_int_equal(waitpid(child, &ending, 0), child);
    assert_true(WIFSIGNALED(ending) && WTERMSIG(ending) == number);
    assert_string_equal(output_of("ls -A ended; cat ended/out"), "out\nold\n");
}

static void no_signal_leaves_a_file_that_never_had_a_name(void **state)
{
    (void)state;
    require_linux();
    assert_signal_leaves_only_the_old_file(SIGTERM, false);
    assert_signal_leaves_only_the_old_file(SIGKILL, false);
}

static void the_command_removes_a_file_that_had_to_have_one(void **state)
{
    (void)state;
    assert_signal_leaves_only_the_old_file(SIGINT, true);
    assert_signal_leaves_only_the_old_file(SIGTERM, true);
    assert_signal_leaves_only_the_old_file(SIGHUP, true);
}

static void one_file_is_known_by_any_name(void **state)
{
    (void)state;
    output_of("echo a >one && cp one copy && ln one hard && ln -s one soft");
    int descriptor = open("one", O_RDONLY);
    assert_true(ct_paths_are_one_file("./one", "hard") && ct_paths_are_one_file("soft", "one"));
    assert_true(ct_paths_are_one_file(text_of("/dev/fd/%d", descriptor), "soft"));
    assert_false(ct_paths_are_one_file("one", "copy") || ct_paths_are_one_file("none", "none"));
    assert_false(ct_paths_are_one_file("/dev/null", "/dev/null"));
    close(descriptor);
}

static void assert_saving_refuses(const char *path)
{
    ct_builder *builder = new_builder();
    record_outline(builder, "a:0+1");
    ct_error error;
    assert_status(ct_builder_save(builder, 0, path, NULL, &error), CT_ERR_ARGUMENT, &error);
    ct_tree *tree = finish_builder(builder);
    assert_status(ct_save(tree, path, NULL, &error), CT_ERR_ARGUMENT, &error);
    assert_contains(error.message, "ct_export");
    assert_int_equal(access(path, F_OK), -1);
    ct_tree_free(tree);
}

static void saving_refuses_the_extension_of_every_other_format(void **state)
{
    (void)state;
    size_t refused = 0;
    for (size_t i = 0; ct_format_at(i); i++) {
        for (const char *rest = ct_format_at(i)->extensions; *rest != '\0';) {
            int size = (int)strcspn(rest, " ");
            if (strncmp(rest, ".ct", 3) != 0 && strncmp(rest, ".calltree", 9) != 0) {
                assert_saving_refuses(text_of("out%.*s", size, rest));
                assert_saving_refuses(text_of("out%.*s.gz", size, rest));
                refused++;
            }
            rest += size + (rest[size] == ' ');
        }
    }
    assert_true(refused > 5);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_file_system_may_lack_permissions_syncing_or_unnamed_files),
        cmocka_unit_test(a_replacement_has_the_old_access_list_and_no_other),
        cmocka_unit_test(no_signal_leaves_a_file_that_never_had_a_name),
        cmocka_unit_test(the_command_removes_a_file_that_had_to_have_one),
        cmocka_unit_test(one_file_is_known_by_any_name),
        cmocka_unit_test(saving_refuses_the_extension_of_every_other_format),
    };
    return RUN_TESTS(tests);
}
