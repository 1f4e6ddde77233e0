/* A packed file read piece by piece: whole threads, fewer args, skipped blocks and batches. */
#include "core/store/packed_trees.h"
#include "query/sources/section_stream.h"
#include "support/faulty_heap.h"
#include "support/places.h"
#include "support/random_tree.h"
#include "support/samples.h"
#include "support/shell.h"

#include <calltree/job.h>
#include <calltree/record.h>
#include <stdio.h>

/* Calls as "DEPTH name:start+duration", with the keys of their args; a bar ends each batch. */
typedef struct listing {
    ct_batch_sink sink;
    const char *text;
} listing;

static ct_status list_calls(ct_batch_sink *sink, const ct_batch *batch, ct_error *error)
{
    (void)error;
    listing *list = (listing *)sink;
    for (const ct_call *call = batch->calls; call < batch->calls + batch->count; call++) {
        ct_node node = ct_node_of_call(batch->thread, call);
        list->text = text_of("%s%u%.*s:%u+%u", list->text, call->depth, (int)node.name.size,
                             node.name.data, (unsigned)call->start, (unsigned)call->duration);
        ct_arg arg;
        for (ct_arg_iterator args = ct_node_args(&node); ct_next_arg(&args, &arg);) {
            list->text = text_of("%s,%.*s", list->text, (int)arg.key.size, arg.key.data);
        }
        list->text = text_of("%s ", list->text);
    }
    list->text = text_of("%s|", list->text);
    return CT_OK;
}

/* Or the message of a failure. */
static const char *calls_in(ct_string file, ct_reading asked)
{
    listing list = {{list_calls}, ""};
    ct_error error;
    ct_status status =
        read_pieces(NULL, file, &(piece_reading){.asked = asked, .sink = &list.sink}, &error);
    return status == CT_OK ? list.text : text_of("%s", error.message);
}

static ct_reading window(uint64_t since, uint64_t until)
{
    return (ct_reading){.has_window = true, .since = since, .until = until};
}

static ct_string packed_outline(const char *outline, size_t block_size)
{
    ct_tree *tree = tree_of(outline);
    ct_string packed = packed_in_blocks(tree, block_size, 1);
    ct_tree_free(tree);
    return packed;
}

static ct_string with_byte_flipped(ct_string file, uint64_t offset)
{
    char *copy = memcpy(scratch_memory(file.size), file.data, file.size);
    copy[offset] ^= 1;
    return (ct_string){copy, file.size};
}

/* ---- Whole threads --------------------------------------------------------------------------- */

typedef struct comparison {
    ct_tree *const *trees;
    size_t part;
    size_t position;
    size_t thread_count;
} comparison;

static void compare_threads(void *context, const ct_tree *piece, size_t part)
{
    comparison *seen = context;
    seen->position = part == seen->part ? seen->position : 0;
    seen->part = part;
    const ct_tree *tree = seen->trees[part];
    assert_int_equal(piece->metadata.count, tree->metadata.count);
    for (size_t i = 0; i < piece->thread_count; i++, seen->thread_count++) {
        const ct_thread *thread = &piece->threads[i];
        const ct_thread *expected = &tree->threads[seen->position++];
        assert_int_equal(thread->metadata.count, expected->metadata.count);
        assert_int_equal(thread->section.size, expected->section.size);
        assert_memory_equal(thread->section.data, expected->section.data, thread->section.size);
    }
}

static void the_pieces_are_the_threads_of_each_part_to_the_byte(void **state)
{
    (void)state;
    for (uint64_t seed = 0; seed < 12; seed++) {
        ct_tree *trees[] = {random_tree(seed, (tree_style)(seed % 3), 60), nested_calls(9, 7)};
        ct_string file = packed_parts(trees, CT_COUNT_OF(trees), (size_t)64 << seed);
        write_file("in.ctz", file);
        output_of("gzip -1f in.ctz");
        const ct_string forms[] = {file, read_file("in.ctz.gz")};
        for (size_t i = 0; i < CT_COUNT_OF(forms); i++) {
            comparison seen = {.trees = trees};
            piece_reading how = {.visit = compare_threads, .context = &seen};
            assert_ok(read_pieces(NULL, forms[i], &how, NULL), NULL);
            assert_int_equal(seen.thread_count, trees[0]->thread_count + 9);
        }
        ct_tree_free(trees[0]);
        ct_tree_free(trees[1]);
    }
}

static void only_the_wanted_args_and_ours_are_inflated(void **state)
{
    (void)state;
    ct_string file = packed_outline("a:0+9{ct.flags=1,n=4,s=\"x\"}[b:1+3{n=5,ct.bytes=7}]", 0);
    ct_reading none = {.scan_options.limits_args = true};
    ct_reading some = {.scan_options = {true, &(const char *){"n"}, 1}};
    assert_string_equal(calls_in(file, none), "1a:0+9,ct.flags 2b:1+3,ct.bytes |");
    assert_string_equal(calls_in(file, some), "1a:0+9,ct.flags,n,s 2b:1+3,n,ct.bytes |");

    file = with_byte_flipped(file, block_offset(file, 2) - 1);
    assert_string_equal(calls_in(file, none), "1a:0+9,ct.flags 2b:1+3,ct.bytes |");
    assert_contains(calls_in(file, some), "is damaged");
    assert_contains(calls_in(file, (ct_reading){0}), "is damaged");
}

static const char *selected_from(const char *path, ct_selection selection)
{
    ct_inputs *inputs = NULL;
    ct_tree *tree = NULL;
    ct_error error;
    assert_ok(ct_inputs_list(&path, 1, NULL, &inputs, NULL), NULL);
    ct_status status =
        ct_job_load(inputs, &(ct_job_options){.selection = selection}, &tree, &error);
    ct_inputs_free(inputs);
    return status == CT_OK ? take_outline(tree) : text_of("%s", error.message);
}

static void unwanted_threads_and_times_are_not_read_even_for_the_first_start(void **state)
{
    (void)state;
    ct_string file =
        packed_outline("a:0+9 @1.2.0 b:20+5 @1.3.0 c:5+0{ct.flags=2,ct.length=90}", 130);
    write_file("in.ctz", with_byte_flipped(file, block_offset(file, 2) - 1));
    assert_contains(selected_from("in.ctz", (ct_selection){0}), "is damaged");
    assert_string_equal(selected_from("in.ctz", (ct_selection){.tids = {&(uint64_t){2}, 1}}),
                        "@1.2.0 b:20+5");
    assert_string_equal(selected_from("in.ctz", (ct_selection){.since = "50", .until = "60"}),
                        "@1.3.0 c:5+0{ct.flags=2,ct.length=90}");
}

/* ---- Batches --------------------------------------------------------------------------------- */

/* What the batches say of one call, whose id gives its place. */
typedef struct sighting {
    ct_call call;
    size_t times_seen;
    uint64_t caller;
    uint64_t callee_time;
} sighting;

typedef struct census {
    ct_batch_sink sink;
    ct_reading asked;
    sighting *calls; /* from 1, with 0 above the roots */
    uint64_t *open;  /* the id at each depth */
    size_t batch_count;
    size_t stand_in_count;
} census;

static ct_status count_calls(ct_batch_sink *sink, const ct_batch *batch, ct_error *error)
{
    (void)error;
    census *seen = (census *)sink;
    assert_int_equal(batch->is_first, seen->batch_count++ == 0);
    for (const ct_call *call = batch->calls; call < batch->calls + batch->count; call++) {
        uint64_t caller = seen->open[call->depth - 1];
        seen->calls[caller].callee_time += call->duration;
        if (call->id > batch->thread->node_count) {
            assert_false(ct_reads_times(&seen->asked, call->start, call->start + call->duration));
            seen->stand_in_count++;
        } else {
            seen->open[call->depth] = call->id;
            seen->calls[call->id] =
                (sighting){*call, seen->calls[call->id].times_seen + 1, caller, 0};
        }
    }
    return CT_OK;
}

static census census_of(ct_string file, size_t call_count, ct_reading asked)
{
    size_t size = (call_count + 1) * sizeof(sighting);
    census seen = {{count_calls},
                   asked,
                   memset(scratch_memory(size), 0, size),
                   .open = memset(scratch_memory(size), 0, size)};
    piece_reading how = {.load.threads = 2, .piece_size = 1000, .asked = asked, .sink = &seen.sink};
    assert_ok(read_pieces(NULL, file, &how, NULL), NULL);
    return seen;
}

static void assert_agree(const census *packed, const census *whole, size_t call_count)
{
    for (size_t i = 1; i <= call_count; i++) {
        const sighting *seen = &packed->calls[i];
        const ct_call *call = &whole->calls[i].call;
        if (seen->times_seen == 0) {
            assert_false(ct_reads_times(&packed->asked, call->start, call->start + call->duration));
            continue;
        }
        assert_int_equal(seen->times_seen, 1);
        assert_int_equal(seen->caller, whole->calls[i].caller);
        assert_int_equal(seen->callee_time, whole->calls[i].callee_time);
        assert_int_equal(seen->call.start, call->start);
        assert_int_equal(seen->call.duration, call->duration);
        assert_int_equal(seen->call.depth, call->depth);
    }
}

static void batches_hold_each_call_once_and_all_the_time_of_its_callees(void **state)
{
    (void)state;
    const size_t count = 400;
    size_t stand_in_count = 0;
    for (uint64_t seed = 0; seed < 60; seed++) {
        ct_tree *tree = seed % 2 ? nested_calls(1, count) : widely_nested_calls(count, seed);
        ct_string file = packed_in_blocks(tree, 100 + (size_t)(seed * seed), 1);
        census whole = census_of(bytes_of(tree), count, (ct_reading){0});

        uint64_t random = seed;
        uint64_t since = whole.calls[1 + next_random(&random) % count].call.start;
        const ct_reading windows[] = {{0}, window(since, since + 20000)};
        for (size_t i = 0; i < CT_COUNT_OF(windows); i++) {
            census packed = census_of(file, count, windows[i]);
            assert_true(i > 0 || packed.batch_count > 5);
            assert_agree(&packed, &whole, count);
            stand_in_count += packed.stand_in_count;
        }
        ct_tree_free(tree);
    }
    assert_true(stand_in_count > 1000);
}

/* One thread in blocks of a page, with marks, of which the last few calls never end. Returns its
 * bytes. */
static ct_string journal_of_calls(size_t count, uint64_t seed)
{
    ct_builder *builder = new_builder();
    remove("calls.ctj");
    assert_ok(ct_builder_journal(builder, "calls.ctj", 1, NULL), NULL);
    ct_recorder *recorder = ct_builder_recorder(builder, (ct_thread_key){1, 1, 0});
    uint64_t time = 1000;
    for (size_t i = 0; i < count; i++) {
        uint64_t choice = next_random(&seed) % 16;
        if (choice == 2) {
            ct_mark(recorder, 0, 0, time, NULL, 0);
            continue;
        }
        ct_enter(recorder, 0, 0, time++);
        for (size_t ends = choice < 2 ? 0 : 1 + (choice > 13); ends > 0 && ct_depth(recorder);
             ends--) {
            time += next_random(&seed) % 9;
            ct_leave(recorder, time);
        }
    }
    ct_builder_free(builder);
    return read_file("calls.ctj");
}

static void a_window_skips_the_blocks_of_a_journal_too(void **state)
{
    (void)state;
    const size_t count = 4000;
    for (uint64_t seed = 0; seed < 20; seed++) {
        ct_string file = journal_of_calls(count, seed);
        ct_tree *tree = load_bytes(file);
        census whole = census_of(bytes_of(tree), count, (ct_reading){0});
        census all = census_of(file, count, (ct_reading){0});
        assert_agree(&all, &whole, count);

        uint64_t since = whole.calls[1 + seed * count / 20].call.start;
        census some = census_of(file, count, window(since, since + 100));
        assert_agree(&some, &whole, count);
        size_t seen_count = 0;
        for (size_t i = 1; i <= count; i++) {
            seen_count += some.calls[i].times_seen;
        }
        assert_in_range(seen_count, 1, count / 4);
        ct_tree_free(tree);
    }
}

/* The span is recorded, and the aggregate ends, long after the window. */
static void no_window_hides_a_mark_of_a_journal_that_reaches_into_it(void **state)
{
    (void)state;
    ct_builder *builder = new_builder();
    assert_ok(ct_builder_journal(builder, "marks.ctj", 1, NULL), NULL);
    ct_recorder *recorder = ct_builder_recorder(builder, (ct_thread_key){1, 1, 0});
    ct_name span = ct_intern(recorder, ct_str("span"));
    for (uint64_t time = 0; time < 3000; time++) {
        ct_enter(recorder, 0, 0, time);
        ct_leave(recorder, time);
        if (time == 1000) {
            ct_async_span(recorder, span, 0, 5, time, NULL, 0);
        } else if (time == 2000) {
            ct_mark(recorder, span, 0, time, &(ct_arg){ct_str("ct.count"), ct_u64_value(3)}, 1);
        }
    }
    ct_builder_free(builder);
    listing list = {{list_calls}, ""};
    piece_reading how = {.piece_size = 1000, .asked = window(10, 20), .sink = &list.sink};
    assert_ok(read_pieces("marks.ctj", ct_str(""), &how, NULL), NULL);
    assert_contains(list.text, "1span:5+0");
    assert_contains(list.text, "1span:2000+0");
    assert_null(strstr(list.text, "1:1500+0"));
}

static void a_child_outside_its_parent_is_found_by_its_own_time(void **state)
{
    (void)state;
    ct_string file = packed_outline("a:0+9[b:1+1 c:2+1 d:3+1 e:500+1 f:5+1 g:6+1 h:7+1]", 120);
    assert_string_equal(calls_in(file, window(400, 600)),
                        "1a:0+9 2:1+2 |2d:3+1 2e:500+1 |2:5+2 2:7+1 |");
}

static void no_stand_in_hides_a_summary_or_an_aggregate(void **state)
{
    (void)state;
    static const char *const odd[] = {"s:1+1{ct.flags=4}",
                                      "s:1+0{ct.flags=2,ct.count=3,ct.length=2}",
                                      "s:1+2{ct.flags=2}", "s:1+0{ct.flags=2}[n:1+1]"};
    for (size_t i = 0; i < CT_COUNT_OF(odd); i++) {
        ct_string file = packed_outline(text_of("a:0+99[%s b:3+1 c:4+1 d:5+1 e:6+1]", odd[i]), 200);
        assert_contains(calls_in(file, window(50, 60)), "2s:1+");
    }
}

static void the_blocks_of_the_golden_file_are_skipped_as_they_were(void **state)
{
    (void)state;
    assert_string_equal(
        calls_in(read_file(fixture_path("packed-v2.ctz")), window(4, 4)),
        "1a:0+9 2b:1+3,n,s 3:1+2 ||2e:4+1,ct.flags 2f:5+1 |1g:9+1 ||1h:3+1 |1i:4+1 |");
}

/* The same calls as the tree gives, whatever the batches. */
static void assert_reads_as_tree(ct_tree *tree, size_t block_size)
{
    write_file("plain.txt", ct_str(calls_in(bytes_of(tree), (ct_reading){0})));
    write_file("packed.txt",
               ct_str(calls_in(packed_in_blocks(tree, block_size, 1), (ct_reading){0})));
    assert_string_equal(output_of("tr -d '|' <plain.txt"), output_of("tr -d '|' <packed.txt"));
    ct_tree_free(tree);
}

static void a_deep_or_disorderly_thread_gives_the_calls_of_its_tree(void **state)
{
    (void)state;
    assert_reads_as_tree(chain_of(500), 200);
    for (uint64_t seed = 0; seed < 6; seed++) {
        assert_reads_as_tree(random_tree(seed, (tree_style)(seed % 3), 60), (size_t)256 << seed);
    }
}

/* Batches have no links, so they must not hide one that is wrong. */
static void a_thread_with_one_wrong_link_is_read_and_verified_as_its_tree(void **state)
{
    (void)state;
    ct_tree *sound = tree_of("a:0+9[b:1+3[c:1+1 d:2+1] e:4+1 f:5+1] g:9+1");
    ct_string plain = bytes_of(sound);
    const ct_thread *thread = sound->threads;
    for (size_t i = 0; i <= thread->node_count; i++) {
        const uint8_t *record = thread->index.records[i % thread->node_count];
        ct_ids list = i < thread->node_count ? ct_record_children(record) : thread->roots;
        const uint8_t *fields[] = {record + CT_NODE_ID_AT, record + CT_NODE_LEVEL_AT,
                                   record + CT_NODE_PARENT_AT, list.encoded};
        for (size_t k = 0; k < CT_COUNT_OF(fields) - (list.count == 0); k++) {
            uint64_t offset = thread->file_offset + (uint64_t)(fields[k] - thread->section.data);
            ct_tree *tree = load_bytes(with_byte_flipped(plain, offset));
            ct_thread_source source = ct_source_of_tree(tree);
            bool are_valid = false;
            assert_ok(ct_check_ordered_links(&source, &are_valid, NULL), NULL);
            assert_true(are_valid ? ct_verify(tree, NULL, NULL) == CT_OK : k != 1);
            assert_reads_as_tree(tree, 130);
        }
    }
    ct_tree_free(sound);
}

/* ---- Memory ---------------------------------------------------------------------------------- */

static ct_status drop_calls(ct_batch_sink *sink, const ct_batch *batch, ct_error *error)
{
    (void)sink;
    (void)batch;
    (void)error;
    return CT_OK;
}

static size_t peak_for(ct_string file)
{
    faulty_heap heap = {0};
    piece_reading how = {.load.allocator = allocator_of(&heap),
                         .sink = &(ct_batch_sink){drop_calls}};
    assert_ok(read_pieces(NULL, file, &how, NULL), NULL);
    assert_int_equal(heap.live_bytes, 0);
    return heap.peak_bytes;
}

static void neither_many_parts_nor_a_long_thread_are_held(void **state)
{
    (void)state;
    ct_tree *trees[300] = {nested_calls(50, 2)};
    for (size_t i = 1; i < CT_COUNT_OF(trees); i++) {
        trees[i] = trees[0];
    }
    assert_in_range(peak_for(packed_parts(trees, CT_COUNT_OF(trees), 0)), 1, 400000);
    ct_tree_free(trees[0]);

    ct_tree *tree = widely_nested_calls(100000, 0);
    assert_in_range(peak_for(packed_in_blocks(tree, 1 << 16, 1)), 1, tree->file_size / 10);
    ct_tree_free(tree);
}

static ct_status read_window(const ct_allocator *allocator, void *file)
{
    piece_reading how = {
        .load.allocator = allocator, .asked = window(3, 4), .sink = &(ct_batch_sink){drop_calls}};
    return read_pieces(NULL, *(ct_string *)file, &how, NULL);
}

static void running_out_of_memory_in_any_piece_leaks_nothing(void **state)
{
    (void)state;
    ct_tree *trees[] = {tree_of("a:0+9[b:1+1 c:2+1 d:3+1{n=1} e:7+1 f:8+1] @1.2.0 g:9+1"),
                        tree_of("h:3+1")};
    ct_string file = packed_parts(trees, CT_COUNT_OF(trees), 130);
    sweep_allocations(read_window, &file);
    ct_tree_free(trees[0]);
    ct_tree_free(trees[1]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_pieces_are_the_threads_of_each_part_to_the_byte),
        cmocka_unit_test(only_the_wanted_args_and_ours_are_inflated),
        cmocka_unit_test(unwanted_threads_and_times_are_not_read_even_for_the_first_start),
        cmocka_unit_test(batches_hold_each_call_once_and_all_the_time_of_its_callees),
        cmocka_unit_test(a_window_skips_the_blocks_of_a_journal_too),
        cmocka_unit_test(no_window_hides_a_mark_of_a_journal_that_reaches_into_it),
        cmocka_unit_test(a_child_outside_its_parent_is_found_by_its_own_time),
        cmocka_unit_test(no_stand_in_hides_a_summary_or_an_aggregate),
        cmocka_unit_test(the_blocks_of_the_golden_file_are_skipped_as_they_were),
        cmocka_unit_test(a_deep_or_disorderly_thread_gives_the_calls_of_its_tree),
        cmocka_unit_test(a_thread_with_one_wrong_link_is_read_and_verified_as_its_tree),
        cmocka_unit_test(neither_many_parts_nor_a_long_thread_are_held),
        cmocka_unit_test(running_out_of_memory_in_any_piece_leaks_nothing),
    };
    return RUN_TESTS(tests);
}
