/* The manual keeps up with the code. */
#include "support/places.h"
#include "support/shell.h"

static const char *broken_links_under(const char *root)
{
    require_program("python3");
    return output_of("python3 '%s' '%s'", source_path("tests/project/check_links.py"), root);
}

static void every_link_leads_to_a_file_and_a_heading(void **state)
{
    (void)state;
    assert_string_equal(broken_links_under(source_path(".")), "");
}

static void a_missing_file_or_heading_is_noticed(void **state)
{
    (void)state;
    output_of("mkdir docs src");
    write_file("README.md", ct_str("[a](docs/a.md#the-heading) [b](docs/b.md) [c](docs/a.md#c)\n"));
    write_file("docs/a.md", ct_str("# The `heading`\n[up](../README.md) [here](#gone)\n"));
    write_file("src/a.c", ct_str("/* docs/a.md and docs/z.md */\n"));
    assert_string_equal(broken_links_under("."), "README.md: docs/b.md\n"
                                                 "README.md: docs/a.md#c\n"
                                                 "docs/a.md: #gone\n"
                                                 "src/a.c: docs/z.md\n");
}

/* A key that ends in a dot is a prefix, which the table continues. */
static void the_table_of_keys_has_every_key_that_formats_share(void **state)
{
    (void)state;
    const char *table = read_file(source_path("docs/reference/keys.md")).data;
    const char *keys = output_of("cd '%s' && cat include/calltree/*.h src/core/format/*.h | "
                                 "sed -nE 's/^#define CT_(ARG|KEY)_[A-Z_]+ +\"([^\"]*)\".*/\\2/p'",
                                 source_path("."));
    assert_contains(keys, "ct.flags\n");
    for (const char *at = keys; *at != '\0'; at = strchr(at, '\n') + 1) {
        int size = (int)strcspn(at, "\n");
        const char *entry = text_of("`%.*s%s", size, at, at[size - 1] == '.' ? "" : "`");
        if (!strstr(table, entry)) {
            fail_test("docs/reference/keys.md lacks %s", entry);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_link_leads_to_a_file_and_a_heading),
        cmocka_unit_test(a_missing_file_or_heading_is_noticed),
        cmocka_unit_test(the_table_of_keys_has_every_key_that_formats_share),
    };
    return RUN_TESTS(tests);
}
