/* Sample hpcrun-flat and Ark files, against their READMEs' figures and their companion files. */
#include "convert/checks.h"

#include "convert/formats/ark/ark.h"
#include "core/base/value.h"
#include "support/places.h"

#include <inttypes.h>
#include <stdlib.h>

static const char *flat_path(const char *name)
{
    return shared_path(text_of("samples/hpcrun-flat/%s", name));
}

static const char *ark_path(const char *name)
{
    return shared_path(text_of("samples/ark-sampler/%s", name));
}

static unsigned long number_from(const char *command)
{
    return strtoul(output_of("%s", command), NULL, 10);
}

/* ---- hpcrun-flat ----------------------------------------------------------------------------- */

/* The buckets and the samples are counted from the nodes, and must agree with the metadata. */
static const char *event_row(const char *path, const ct_tree *listing, unsigned number)
{
    const char *name = entry_of(listing, text_of("event.%u.name", number)).as.string.data;
    ct_tree *tree = import_path(path, (ct_import_options){.weight = name}, NULL);
    uint64_t buckets = 0;
    uint64_t samples = 0;
    ct_node node;
    ct_value count;
    for (size_t i = 0; ct_thread_node(ct_tree_thread(tree, 0), i, &node); i++) {
        buckets += ct_node_find_arg(&node, ct_str(name), &count);
        samples += node.level == 0 ? node.duration : 0;
    }
    ct_tree_free(tree);
    assert_int_equal(entry_of(listing, text_of("event.%u.buckets", number)).as.u64, buckets);
    assert_int_equal(entry_of(listing, text_of("event.%u.samples", number)).as.u64, samples);
    return text_of("| `%s` | %" PRIu64 " | %" PRIu64 " | %" PRIu64 " |\n", name,
                   entry_of(listing, text_of("event.%u.period", number)).as.u64, buckets, samples);
}

static void each_flat_profile_matches_its_rows_and_its_dump(void **state)
{
    (void)state;
    static const char *const names[] = {"wallclock", "three-events"};
    for (size_t i = 0; i < CT_COUNT_OF(names); i++) {
        const char *path = flat_path(text_of("%s.hpcrun-flat", names[i]));
        output_of("calltree convert '%s' -o saved.ct && "
                  "calltree convert saved.ct --to hpcrun-dump -o dump.txt",
                  path);
        assert_same_bytes(read_file("dump.txt"),
                          read_file(flat_path(text_of("%s.dump.txt", names[i]))));

        ct_tree *tree = load_file("saved.ct");
        const char *events = "";
        unsigned count = 0;
        for (; ct_metadata_find(ct_tree_metadata(tree), text_of("event.%u.name", count)); count++) {
            events = text_of("%s%s%s", events, count > 0 ? "| | | | " : "",
                             event_row(path, tree, count));
        }
        assert_contains(read_file(flat_path("README.md")).data,
                        text_of("| `%s.hpcrun-flat` | %zu | %lu | %u %s", names[i],
                                ct_thread_roots(ct_tree_thread(tree, 0)).count,
                                number_from("grep LM: dump.txt | cut -d, -f1 | sort -u | wc -l"),
                                count, events));
        ct_tree_free(tree);
        assert_cuts_are_refused(read_file(path), "hpcrun-flat");
    }
}

/* ---- Ark ------------------------------------------------------------------------------------- */

/* Of the lines in a file that match a pattern. */
static unsigned long samples_of(const char *file, const char *pattern)
{
    return number_from(
        text_of("awk '/%s/ { sum += $NF } END { print sum + 0 }' '%s'", pattern, file));
}

static unsigned long texts_in(const char *file)
{
    return number_from(text_of("sed 's/[0-9]*$//' '%s' | LC_ALL=C sort -u | wc -l", file));
}

static unsigned long lines_in(const char *file)
{
    return number_from(text_of("wc -l <'%s'", file));
}

static const char *profile_row(const char *path)
{
    const char *convert = text_of("calltree convert '%s' --to ark", path);
    output_of("%s --ark-status --ark-system-frames -o all && %s --ark-threads merged -o merged",
              convert, convert);
    ct_tree *tree = import_path(path, (ct_import_options){0}, "whose module is never announced");
    const char *threads = "";
    for (size_t i = 0; i < ct_tree_thread_count(tree); i++) {
        uint32_t id = ct_thread_key_of(ct_tree_thread(tree, i)).tid;
        threads = text_of("%s%s%" PRIu32 ": %lu", threads, i > 0 ? ", " : "", id,
                          samples_of("all", text_of("= %" PRIu32 ";", id)));
    }
    uint64_t frame_size = entry_of(tree, "frame_size").as.u64;
    ct_tree_free(tree);
    unsigned long external = samples_of("all", "module::777");
    return text_of("| %" PRIu64 " | %lu | %s | %lu / %lu | %lu | %lu | %lu (%lu) | %lu%s |\n",
                   frame_size, samples_of("all", "."), threads, samples_of("all", "= active"),
                   samples_of("all", "= suspended"), lines_in("merged"), texts_in("merged"),
                   samples_of("all", "System_Frame"), samples_of("all", "= [a-z]+; System_Frame"),
                   samples_of("all", "__unknown_module") - external,
                   external > 0 ? text_of(", and %lu with an external frame", external) : "");
}

static void each_ark_profile_matches_its_row(void **state)
{
    (void)state;
    static const char *const names[] = {"frames16.aspt", "frames24.aspt", "frames40.aspt"};
    for (size_t i = 0; i < CT_COUNT_OF(names); i++) {
        assert_contains(read_file(ark_path("README.md")).data,
                        text_of("| `%s` %s", names[i], profile_row(ark_path(names[i]))));
    }
    output_of("calltree convert '%s' --to ark-modules -o modules", ark_path(names[0]));
    assert_same_bytes(read_file("modules"), read_file(ark_path("frames16.modules.txt")));
}

static void check_module(const char *name)
{
    ct_heap heap;
    ct_heap_init(&heap, NULL, 0);
    ct_abc abc = {.bytes.heap = &heap};
    ct_string file = read_file(ark_path(text_of("%s.abc", name)));
    uint32_t checksum = 0;
    assert_true(ct_buffer_append(&abc.bytes, file.data, file.size));
    assert_ok(ct_abc_index(&abc, NULL), NULL);
    assert_true(ct_abc_stated_checksum(abc.bytes.data, &checksum) && ct_abc_is_intact(&abc));
    const char *methods = "";
    for (size_t offset = 0; offset < file.size; offset++) {
        ct_string owner;
        ct_string method;
        if (ct_abc_find_method(&abc, offset, &owner, &method)) {
            methods = text_of("%s%.*s;\t%s\t%zu\n", methods, (int)owner.size, owner.data,
                              method.data, offset);
        }
    }
    assert_text(read_file(ark_path(text_of("%s.methods.tsv", name))), methods);
    assert_contains(
        read_file(ark_path("README.md")).data,
        text_of("| `%s.abc` | %" PRIu32 " | %zu |", name, checksum, abc.class_by_method.count));
    ct_abc_free(&abc);
}

static void each_ark_module_matches_its_row_and_its_methods(void **state)
{
    (void)state;
    check_module("app");
    check_module("stdlib");
}

/* A line for each text, with its total. */
static const char *totals_of(const char *file)
{
    return output_of("awk '{ count = $NF; $NF = \"\"; sums[$0] += count } "
                     "END { for (text in sums) print text, sums[text] }' '%s' | LC_ALL=C sort",
                     file);
}

static void each_mode_gives_the_converters_very_lines_and_they_import(void **state)
{
    (void)state;
    static const char *const outputs[][2] = {
        {"frames16.by-tid", ""},
        {"frames16.cold", "--ark-status"},
        {"frames16.system", "--ark-system-frames"},
        {"frames16.merged", "--ark-threads merged"},
        {"frames16.merged-cold", "--ark-threads merged --ark-status"},
        {"frames16.thread4101", "--ark-threads files"},
        {"frames16.thread4102", "--ark-threads files"},
        {"frames16.thread4117", "--ark-threads files"},
        {"frames24.by-tid", ""},
        {"frames40.by-tid", ""},
        {"frames40.system", "--ark-system-frames"},
    };
    for (size_t i = 0; i < CT_COUNT_OF(outputs); i++) {
        const char *ours = text_of("%s.csv", outputs[i][0]);
        const char *theirs = ark_path(ours);
        const char *options = outputs[i][1];
        const char *target = strstr(options, "files") ? "frames16.thread.csv" : ours;
        output_of(
            "calltree convert '%s' -o saved.ct && calltree convert saved.ct --to ark %s -o %s",
            ark_path(text_of("%.8s.aspt", ours)), options, target);
        assert_string_equal(output_of("LC_ALL=C sort %s", ours),
                            output_of("LC_ALL=C sort '%s'", theirs));
        const char *row = output_of("grep -F '| `%s`' '%s'", ours, ark_path("README.md"));
        assert_contains(row, text_of("| %lu | %lu | %lu |\n", lines_in(ours), texts_in(ours),
                                     samples_of(ours, ".")));

        output_of("rm %s && calltree convert --strict '%s' --to ark %s -o %s", ours, theirs,
                  options, target);
        assert_string_equal(totals_of(ours), totals_of(theirs));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_flat_profile_matches_its_rows_and_its_dump),
        cmocka_unit_test(each_ark_profile_matches_its_row),
        cmocka_unit_test(each_ark_module_matches_its_row_and_its_methods),
        cmocka_unit_test(each_mode_gives_the_converters_very_lines_and_they_import),
    };
    return RUN_TESTS(tests);
}
