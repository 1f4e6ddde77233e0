/* The flight recorder: a journal that keeps only its last part. */
#include "core/io/os.h"
#include "core/record/recorder.h"
#include "core/record/script.h"
#include "support/faulty_heap.h"
#include "support/places.h"
#include "support/shell.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>
#include <unistd.h>

enum {
    LEAST_PAGES = 16
};

static size_t least_size(void)
{
    return LEAST_PAGES * (size_t)sysconf(_SC_PAGESIZE);
}

static ct_builder *flight_builder(size_t keep_last, const ct_allocator *allocator)
{
    ct_builder *builder = NULL;
    ct_error error;
    remove("ring.ctj");
    assert_ok(ct_builder_new(&(ct_builder_options){.allocator = allocator}, &builder, NULL), NULL);
    assert_ok(ct_builder_flight_recorder(builder, "ring.ctj", keep_last, &error), &error);
    return builder;
}

static ct_name name_of(ct_recorder *recorder, const char *text)
{
    return ct_intern(recorder, ct_str(text));
}

static ct_node child_of(const ct_node *node, size_t index)
{
    return node_with_id(node->thread, ct_id_at(node->children, index));
}

static ct_node only_root(const ct_tree *tree)
{
    const ct_thread *thread = ct_tree_thread(tree, 0);
    assert_verifies(tree);
    assert_int_equal(ct_thread_roots(thread).count, 1);
    return node_with_id(thread, ct_id_at(ct_thread_roots(thread), 0));
}

static ct_value arg_of(const ct_node *node, const char *key)
{
    ct_value value;
    assert_true(ct_node_find_arg(node, ct_str(key), &value));
    return value;
}

static void while_it_has_room_it_keeps_what_memory_keeps(void **state)
{
    (void)state;
    ct_tree *expected = scripted_tree(20000);
    ct_builder *builder = flight_builder(64 * least_size(), NULL);
    run_script(builder, 20000);
    ct_tree *loaded = load_file("ring.ctj");
    ct_tree *finished = finish_builder(builder);
    assert_same_bytes(bytes_of(loaded), bytes_of(expected));
    assert_same_bytes(bytes_of(finished), bytes_of(expected));
    ct_tree_free(finished);
    ct_tree_free(loaded);
    ct_tree_free(expected);
}

static ct_recorder *start_service(ct_builder *builder)
{
    ct_builder_add_metadata(builder, CT_KEY_UNIT, ct_string_value(ct_str("ns")));
    ct_recorder *recorder = ct_builder_recorder(builder, MAIN_THREAD);
    ct_recorder_add_metadata(recorder, CT_KEY_THREAD_NAME, ct_string_value(ct_str("server")));
    ct_name app = name_of(recorder, "app"); /* apart, as arguments are worked out in any order */
    ct_enter(recorder, name_of(recorder, "main"), app, 3);
    ct_enter_text(recorder, ct_str("serve :80"), 0, 5);
    ct_add_arg(recorder, name_of(recorder, "root"), ct_string_value(ct_str("/srv")));
    return recorder;
}

/* Request N starts at 10 N + 10, and takes 96 bytes of the journal. */
static void serve(ct_recorder *recorder, uint64_t first, uint64_t end)
{
    ct_name url = name_of(recorder, "url");
    for (uint64_t n = first; n < end; n++) {
        char text[32];
        snprintf(text, sizeof text, "/item/%010u", (unsigned)n);
        ct_enter_text(recorder, ct_str(text), 0, 10 * n + 10);
        ct_add_arg(recorder, url, ct_string_value(ct_str(text)));
        ct_leave(recorder, 10 * n + 17);
    }
}

/* Frees the tree. */
static void assert_last_requests(ct_tree *tree, uint64_t end, size_t keep_last)
{
    ct_node outer = only_root(tree);
    ct_node server = child_of(&outer, 0);
    assert_text(ct_tree_measure(tree).unit, "ns");
    ct_metadata metadata = ct_thread_metadata(outer.thread);
    assert_int_equal(metadata.count, 1);
    assert_text(ct_metadata_find(metadata, CT_KEY_THREAD_NAME)->as.string, "server");
    assert_text(outer.name, "main");
    assert_text(outer.category, "app");
    assert_int_equal(outer.start - arg_of(&outer, "ct.earlier").as.u64, 3);
    assert_text(server.name, "serve :80");
    assert_text(arg_of(&server, "root").as.string, "/srv");

    size_t count = server.children.count;
    assert_in_range(count * 96, keep_last / 2, keep_last);
    assert_in_range(server.duration, 10 * count - 10, 10 * count + 10);
    for (size_t i = 0; i < count; i++) {
        char text[32];
        snprintf(text, sizeof text, "/item/%010u", (unsigned)(end - count + i));
        ct_node request = child_of(&server, i);
        assert_text(request.name, text);
        assert_text(arg_of(&request, "url").as.string, text);
        assert_int_equal(request.duration, 7);
    }
    ct_tree_free(tree);
}

static void fed_100_times_its_size_it_stays_within_it_and_every_snapshot_is_right(void **state)
{
    (void)state;
    const size_t keep_last = 2 * least_size();
    const uint64_t step = 5 * keep_last / 96 + 1;
    faulty_heap heap = {0};
    ct_builder *builder = flight_builder(keep_last, allocator_of(&heap));
    ct_recorder *recorder = start_service(builder);
    serve(recorder, 0, 1);
    size_t live_bytes = heap.live_bytes;
    for (uint64_t end = step; end <= 20 * step; end += step) {
        serve(recorder, end == step ? 1 : end - step, end);
        assert_int_equal(heap.live_bytes, live_bytes);
        assert_in_range(read_file("ring.ctj").size, 1, keep_last);
        assert_ok(ct_builder_snapshot(builder, 0, "shot.ct", NULL, NULL), NULL);
        assert_last_requests(load_file("shot.ct"), end, keep_last);
    }
    assert_in_range(live_bytes, 1, keep_last / 2);
    assert_ok(ct_builder_save(builder, 0, "end.ctz", NULL, NULL), NULL);
    assert_last_requests(load_file("end.ctz"), 20 * step, keep_last);
    assert_int_not_equal(access("ring.ctj", F_OK), 0);
    ct_builder_free(builder);
    assert_int_equal(heap.live_bytes, 0);
}

static bool serve_until_killed(void *count)
{
    serve(start_service(flight_builder(least_size(), NULL)), 0, *(uint64_t *)count);
    return raise(SIGKILL) == 0;
}

static void a_kill_loses_nothing_of_what_is_kept(void **state)
{
    (void)state;
    uint64_t count = least_size() / 10;
    assert_int_equal(in_child(serve_until_killed, &count), SIGKILL);
    assert_last_requests(load_file("ring.ctj"), count, least_size());
    output_of("calltree convert ring.ctj -o a.ct && gzip <ring.ctj | calltree convert - -o b.ct");
    assert_last_requests(load_file("a.ct"), count, least_size());
    assert_same_bytes(read_file("b.ct"), read_file("a.ct"));
}

static void calls_too_deep_for_a_context_are_left_out_and_the_rest_still_pair_up(void **state)
{
    (void)state;
    ct_builder *builder = flight_builder(least_size(), NULL);
    ct_recorder *recorder = ct_builder_recorder(builder, MAIN_THREAD);
    for (uint64_t depth = 0; depth < 400; depth++) {
        ct_enter(recorder, name_of(recorder, depth == 0 ? "main" : "deep"), 0, 1);
    }
    serve(recorder, 0, 20 * least_size() / 96);
    for (uint64_t depth = 400; depth > 1; depth--) {
        ct_leave(recorder, 100000000);
    }
    ct_enter(recorder, name_of(recorder, "after"), 0, 100000001);
    ct_leave(recorder, 100000002);
    ct_tree *tree = finish_builder(builder);
    ct_node node = only_root(tree);
    assert_int_equal(node.children.count, 2);
    assert_text(child_of(&node, 1).name, "after");
    size_t depth = 0;
    for (node = child_of(&node, 0); strcmp(node.name.data, "deep") == 0; depth++) {
        assert_int_equal(node.start + node.duration, 100000000);
        node = child_of(&node, 0);
    }
    assert_in_range(depth, 60, 255);
    assert_int_equal(node.duration, 7);
    ct_tree_free(tree);
}

static void names_past_their_share_are_written_beside_their_calls(void **state)
{
    (void)state;
    ct_builder *builder = flight_builder(least_size(), NULL);
    ct_recorder *recorder = ct_builder_recorder(builder, MAIN_THREAD);
    for (size_t i = 0; i < least_size() / 16; i++) {
        name_of(recorder, text_of("name %zu", i));
    }
    ct_enter(recorder, name_of(recorder, "late"), name_of(recorder, "kind"), 1);
    ct_add_arg(recorder, name_of(recorder, "key"), ct_string_value(ct_str("text")));
    serve(recorder, 0, 3 * least_size() / 96);
    ct_tree *tree = finish_builder(builder);
    ct_node root = only_root(tree);
    assert_text(root.name, "late");
    assert_text(root.category, "kind");
    assert_text(arg_of(&root, "key").as.string, "text");
    ct_node request = child_of(&root, 1);
    assert_text(arg_of(&request, "url").as.string, request.name.data);
    ct_tree_free(tree);
}

static void text_that_would_fill_a_block_is_cut_and_shows_it(void **state)
{
    (void)state;
    ct_builder *builder = flight_builder(least_size(), NULL);
    ct_recorder *recorder = ct_builder_recorder(builder, MAIN_THREAD);
    ct_string text = ct_str(text_of("%0100000d", 0));
    for (uint64_t i = 0; i < 20; i++) {
        ct_enter_text(recorder, text, ct_intern(recorder, text), i);
        ct_add_arg(recorder, ct_intern(recorder, text), ct_string_value(text));
        ct_recorder_add_metadata(recorder, text.data, ct_string_value(text));
    }
    ct_tree *tree = finish_builder(builder);
    ct_string name = only_root(tree).name;
    assert_int_equal(name.size, least_size() / LEAST_PAGES / 5);
    assert_string_equal(name.data + name.size - 4, "0...");
    ct_tree_free(tree);
}

static void threads_that_end_make_way_and_too_many_at_once_are_an_error(void **state)
{
    (void)state;
    ct_builder *builder = flight_builder(least_size(), NULL);
    for (uint32_t tid = 1; tid <= 100 + LEAST_PAGES; tid++) {
        ct_recorder *recorder = ct_builder_recorder(builder, (ct_thread_key){1, tid, 0});
        ct_enter(recorder, 0, 0, tid);
        assert_int_equal(ct_has_stopped(recorder), tid == 100 + LEAST_PAGES);
        if (tid <= 100) {
            ct_end_thread(recorder, tid);
        }
    }
    assert_finish_refused(builder, CT_ERR_LIMIT, "raise keep_last");
    ct_tree *tree = finish_builder(builder);
    assert_int_equal(ct_tree_thread_count(tree), LEAST_PAGES - 1);
    assert_int_equal(ct_thread_key_of(ct_tree_thread(tree, 0)).tid, 101);
    ct_tree_free(tree);
}

static void a_larger_ring_takes_more_threads(void **state)
{
    (void)state;
    ct_builder *builder = flight_builder(80 << 20, NULL);
    for (uint32_t tid = 1; tid <= 1200; tid++) {
        ct_recorder *recorder = ct_builder_recorder(builder, (ct_thread_key){1, tid, 0});
        ct_enter(recorder, 0, 0, tid);
        assert_false(ct_has_stopped(recorder));
    }
    ct_tree *tree = finish_builder(builder);
    assert_int_equal(ct_tree_thread_count(tree), 1200);
    ct_tree_free(tree);
    remove("ring.ctj");
}

static void threads_that_retire_leave_nothing_in_memory(void **state)
{
    (void)state;
    faulty_heap heap = {0};
    ct_builder *builder = flight_builder(least_size(), allocator_of(&heap));
    ct_recorder *server = start_service(builder);
    for (uint32_t n = 0; n < 5002; n++) {
        ct_thread_key key = {1, n < 5000 ? n + 2 : 5001, 0}; /* the last comes three times */
        ct_recorder *recorder = ct_builder_recorder(builder, key);
        ct_recorder_add_metadata(recorder, CT_KEY_THREAD_NAME, ct_string_value(ct_str("worker")));
        serve(recorder, n, n + 1);
        ct_retire_thread(recorder, 0);
    }
    assert_ptr_equal(ct_builder_recorder(builder, MAIN_THREAD), server);
    assert_in_range(heap.peak_bytes, 1, 16 << 10);
    ct_tree *tree = finish_builder(builder);
    assert_int_equal(ct_tree_thread_count(tree), LEAST_PAGES - 4);
    assert_text(only_root(tree).name, "main");
    const ct_thread *last = ct_tree_find_thread(tree, (ct_thread_key){1, 5001, 0});
    assert_int_equal(ct_thread_roots(last).count, 3);
    assert_int_equal(ct_thread_metadata(last).count, 1);
    ct_tree_free(tree);
}

/* The counts are set to what days of running would make them. */
static void it_runs_past_every_32_bit_count(void **state)
{
    (void)state;
    ct_builder *builder = flight_builder(least_size(), NULL);
    ct_recorder *recorder = start_service(builder);
    recorder->node_count = UINT32_MAX - 1000;
    recorder->log.next_sequence = UINT32_MAX - 40;
    serve(recorder, 0, 3 * least_size() / 96);
    assert_in_range(recorder->log.next_sequence, 2, LEAST_PAGES - 2);
    assert_last_requests(finish_builder(builder), 3 * least_size() / 96, least_size());
}

static bool meets_a_full_disk(void *builder)
{
    ct_error error;
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){least_size(), least_size()});
    return ct_builder_flight_recorder(builder, "new.ctj", 2 * least_size(), &error) == CT_ERR_IO &&
           error.system_error == EFBIG;
}

static void a_size_that_cannot_be_kept_is_refused_at_the_start(void **state)
{
    (void)state;
    ct_builder *builder = new_builder();
    ct_error error;
    assert_status(ct_builder_flight_recorder(builder, "new.ctj", least_size() - 1, &error),
                  CT_ERR_ARGUMENT, &error);
    assert_contains(error.message, text_of("at least %zu bytes", least_size()));
    assert_int_equal(in_child(meets_a_full_disk, builder), 0);
    assert_int_not_equal(access("new.ctj", F_OK), 0);
    ct_builder_free(builder);

    /* No file can be this large, so the system would have said EFBIG. */
    FILE *file = fopen("vast", "w");
    assert_non_null(file);
    assert_int_equal(ct_host_reserve(fileno(file), INT64_MAX), ENOSPC);
    fclose(file);
}

static void damage_to_a_ring_needs_salvage(void **state)
{
    (void)state;
    ct_builder *builder = flight_builder(least_size(), NULL);
    serve(start_service(builder), 0, least_size() / 20);
    ct_builder_free(builder);
    ct_string ring = read_file("ring.ctj");
    size_t page_size = least_size() / LEAST_PAGES;
    char *copy = scratch_memory(ring.size);
    const size_t places[] = {0, 0, 50, page_size - 3}; /* all, the head, an event, the serial */
    for (size_t i = 4; i < 4 * LEAST_PAGES; i++) {
        memcpy(copy, ring.data, ring.size);
        char *slot = copy + i / 4 * page_size;
        memset(slot + (places[i % 4]), i % 4 == 0 ? 0 : 0x55, i % 4 == 0 ? page_size : 1);
        ct_tree *tree = NULL;
        heard warnings = {0};
        ct_load_options salvage = {.warnings = listen_with(&warnings), .salvage = true};
        assert_status(ct_load_memory(copy, ring.size, NULL, &tree, NULL), CT_ERR_CORRUPT, NULL);
        assert_ok(ct_load_memory(copy, ring.size, &salvage, &tree, NULL), NULL);
        assert_true(warnings.count > 0);
        assert_verifies(tree);
        ct_tree_free(tree);
    }
}

static ct_status record_and_snapshot(const ct_allocator *allocator, void *is_ring)
{
    ct_builder *builder = NULL;
    remove("ring.ctj");
    ct_status status =
        ct_builder_new(&(ct_builder_options){.allocator = allocator}, &builder, NULL);
    if (status == CT_OK && *(bool *)is_ring) {
        status = ct_builder_flight_recorder(builder, "ring.ctj", least_size(), NULL);
    }
    if (status == CT_OK) {
        serve(start_service(builder), 0, 50);
        status = ct_builder_snapshot(builder, 0, "shot.ct", NULL, NULL);
    }
    if (status == CT_OK) {
        status = ct_builder_save(builder, 0, "end.ct", &(ct_save_options){.no_sync = true}, NULL);
    }
    ct_builder_free(builder);
    return status;
}

static void running_out_of_memory_in_a_snapshot_leaks_nothing(void **state)
{
    (void)state;
    sweep_allocations(record_and_snapshot, &(bool){true});
    sweep_allocations(record_and_snapshot, &(bool){false});
}

static void the_ring_of_version_2_is_read_and_written_as_it_always_was(void **state)
{
    (void)state;
    assert_last_requests(load_file(fixture_path("journal/version-2-ring.ctj.gz")), 700, 65536);
    const char *fixture = fixture_path("journal/version-2-notes-ring.ctj.gz");
    if (least_size() == 65536) {
        ct_builder *builder = flight_builder(least_size(), NULL);
        serve(start_service(builder), 0, 700);
        ct_builder_free(builder);
        output_of("gzip -d <%s | cmp - ring.ctj", fixture);
    }
    assert_last_requests(load_file(fixture), 700, 65536);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(while_it_has_room_it_keeps_what_memory_keeps),
        cmocka_unit_test(fed_100_times_its_size_it_stays_within_it_and_every_snapshot_is_right),
        cmocka_unit_test(a_kill_loses_nothing_of_what_is_kept),
        cmocka_unit_test(calls_too_deep_for_a_context_are_left_out_and_the_rest_still_pair_up),
        cmocka_unit_test(names_past_their_share_are_written_beside_their_calls),
        cmocka_unit_test(text_that_would_fill_a_block_is_cut_and_shows_it),
        cmocka_unit_test(threads_that_end_make_way_and_too_many_at_once_are_an_error),
        cmocka_unit_test(a_larger_ring_takes_more_threads),
        cmocka_unit_test(threads_that_retire_leave_nothing_in_memory),
        cmocka_unit_test(it_runs_past_every_32_bit_count),
        cmocka_unit_test(a_size_that_cannot_be_kept_is_refused_at_the_start),
        cmocka_unit_test(damage_to_a_ring_needs_salvage),
        cmocka_unit_test(running_out_of_memory_in_a_snapshot_leaks_nothing),
        cmocka_unit_test(the_ring_of_version_2_is_read_and_written_as_it_always_was),
    };
    return RUN_TESTS(tests);
}
