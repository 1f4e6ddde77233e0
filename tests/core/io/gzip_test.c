#include "core/base/bytes.h"
#include "core/base/error.h"
#include "core/io/deflate.h"
#include "core/io/gzip.h"
#include "support/shell.h"
#include "support/trees.h"

enum {
    MEMBER = CT_MEMBER_PLAIN_SIZE,
    LABEL_SIZES_AT = 16
};

static ct_heap heap;

/* Compresses quickly, and differs from place to place. */
static ct_string sample(size_t size)
{
    char *text = scratch_memory(size);
    uint64_t state = 1;
    for (size_t at = 0; at < size; at += 1000) {
        memset(text + at, (int)(next_random(&state) % 256), ct_size_min(size - at, 1000));
    }
    return (ct_string){text, size};
}

static ct_string keep(ct_buffer *buffer)
{
    ct_string copy = {memcpy(scratch_memory(buffer->size), buffer->data, buffer->size),
                      buffer->size};
    ct_buffer_free(buffer);
    return copy;
}

static ct_string gzipped(ct_string plain, unsigned threads, size_t step)
{
    ct_buffer out = {.heap = &heap};
    ct_buffer_sink sink = ct_sink_to_buffer(&out);
    ct_sink *gzip = NULL;
    ct_error error;
    ct_status status = ct_gzip_sink_open(&gzip, &sink.sink, 1, threads, &heap, &error);
    for (size_t at = 0; at < plain.size && status == CT_OK; at += step) {
        status = gzip->write(gzip, plain.data + at, ct_size_min(step, plain.size - at), &error);
    }
    assert_ok(ct_gzip_sink_close(gzip, status, &error), &error);
    return keep(&out);
}

/* Reads to the end or a failure, and checks that all it got is the start of `expected`. */
static size_t inflate_from(ct_source *source, size_t step, ct_string expected, ct_error *error)
{
    ct_source *plain = NULL;
    assert_ok(ct_gzip_source_open(&plain, source, &heap, error), error);
    uint8_t *bytes = ct_heap_allocate(&heap, step);
    size_t size = 0;
    size_t got = step;
    for (error->status = CT_OK; error->status == CT_OK && got == step; size += got) {
        error->status = plain->read(plain, bytes, step, &got, error);
        assert_true(got <= expected.size - size && memcmp(bytes, expected.data + size, got) == 0);
    }
    assert_int_equal(plain->read(plain, bytes, step, &got, NULL), error->status);
    assert_int_equal(got, 0);
    ct_heap_release(&heap, bytes, step);
    ct_gzip_source_close(plain);
    assert_int_equal(heap.used, 0);
    return size;
}

/* Inflates with large reads and small, which must all agree. */
static size_t inflate_every_way(ct_string data, ct_string expected, ct_error *error)
{
    ct_memory_source memory = ct_source_of_memory(data.data, data.size);
    size_t size = inflate_from(&memory.source, 70000, expected, error);
    const size_t steps[] = {5000, MEMBER + 1, expected.size + 1};
    for (size_t i = 0; i < CT_COUNT_OF(steps); i++) {
        ct_error again;
        memory = ct_source_of_memory(data.data, data.size);
        assert_int_equal(inflate_from(&memory.source, steps[i], expected, &again), size);
        assert_int_equal(again.status, error->status);
        assert_true(error->status == CT_OK || again.offset == error->offset);
    }
    return size;
}

static void assert_inflates_to(ct_string data, ct_string expected)
{
    ct_error error;
    size_t size = inflate_every_way(data, expected, &error);
    assert_ok(error.status, &error);
    assert_int_equal(size, expected.size);
}

static size_t member_end(ct_string data, size_t at)
{
    ct_member_label label;
    assert_true(ct_get_member_label((const uint8_t *)data.data + at, data.size - at, &label));
    return at + label.size;
}

static ct_string with_byte_flipped(ct_string data, size_t at)
{
    char *copy = memcpy(scratch_memory(data.size), data.data, data.size);
    copy[at] ^= 1;
    return (ct_string){copy, data.size};
}

static void gunzip_reads_what_we_write_at_the_edges_of_members(void **state)
{
    (void)state;
    const size_t sizes[] = {0, 1, MEMBER - 1, MEMBER, MEMBER + 1, 2 * MEMBER};
    for (size_t i = 0; i < CT_COUNT_OF(sizes); i++) {
        ct_string plain = sample(sizes[i]);
        ct_string data = gzipped(plain, 1, MEMBER);
        write_file("plain", plain);
        write_file("data.gz", data);
        output_of("gzip -t data.gz && gunzip -c data.gz | cmp - plain");
        assert_inflates_to(data, plain);
    }
}

static void bytes_that_do_not_compress_survive(void **state)
{
    (void)state;
    uint8_t *noise = scratch_memory(MEMBER + 8);
    uint64_t random = 1;
    for (size_t at = 0; at <= MEMBER; at += 8) {
        ct_put_u64(noise + at, next_random(&random));
    }
    ct_string plain = {(const char *)noise, MEMBER + 8};
    assert_inflates_to(gzipped(plain, 2, MEMBER), plain);
}

static void the_bytes_depend_on_neither_threads_nor_writes(void **state)
{
    (void)state;
    ct_string plain = sample(33 * MEMBER); /* more than one batch of two threads */
    ct_string data = gzipped(plain, 1, plain.size);
    assert_same_bytes(gzipped(plain, 2, 77777), data);
    assert_same_bytes(gzipped(plain, 1000, plain.size), data);
    assert_inflates_to(data, plain);
}

static void members_from_any_writer_follow_one_another(void **state)
{
    (void)state;
    ct_string ours = sample(MEMBER + 5);
    write_file("ours", ours);
    write_file("ours.gz", gzipped(ours, 1, MEMBER));
    output_of("echo named >name && : >none && gzip -k name none");
    output_of("cat name.gz none.gz ours.gz ours.gz name.gz >all.gz; cat name ours ours name >all");
    assert_inflates_to(read_file("all.gz"), read_file("all"));
}

static void zeros_may_follow_and_nothing_else(void **state)
{
    (void)state;
    output_of("echo text | gzip >a.gz; head -c 9000 /dev/zero | cat a.gz - >padded.gz");
    output_of("echo more | cat a.gz - >junk.gz; echo more | cat padded.gz - >late.gz");
    assert_inflates_to(read_file("padded.gz"), ct_str("text\n"));
    const char *const refused[] = {"junk.gz", "late.gz"};
    for (size_t i = 0; i < CT_COUNT_OF(refused); i++) {
        ct_error error;
        inflate_every_way(read_file(refused[i]), ct_str("text\n"), &error);
        assert_status(error.status, CT_ERR_CORRUPT, &error);
        assert_contains(error.message, "something else follows");
        assert_int_equal(error.offset, read_file("a.gz").size);
    }
}

static void zeros_between_members_are_reported_after_all_the_rest(void **state)
{
    (void)state;
    output_of("echo text | gzip >a.gz; head -c 9000 /dev/zero | cat a.gz - a.gz >hole.gz");
    ct_error error;
    assert_int_equal(inflate_every_way(read_file("hole.gz"), ct_str("text\ntext\n"), &error), 10);
    assert_status(error.status, CT_ERR_CORRUPT, &error);
    assert_contains(error.message, "9000 zeros between its members");
    assert_int_equal(error.offset, read_file("a.gz").size);
}

static void every_byte_of_a_trailer_is_checked_however_it_arrives(void **state)
{
    (void)state;
    /* The first read ends at byte 4096, so these sizes move that end through the trailer. */
    for (size_t size = 4070; size < 4084; size++) {
        ct_string plain = sample(size);
        uint8_t *member = scratch_memory(size + 23);
        uint8_t *at =
            ct_put_bytes(member, "\x1f\x8b\x08\0\0\0\0\0\0\xff\x01", 11); /* one stored block */
        at = ct_put_u32(at, (uint32_t)(~size << 16 | size));
        at = ct_put_bytes(at, plain.data, size);
        ct_put_u32(ct_put_u32(at, ct_crc32(0, plain.data, size)), (uint32_t)size);
        ct_string data = {(const char *)member, size + 23};
        assert_inflates_to(data, plain);
        for (size_t back = 1; back <= CT_MEMBER_TRAILER_SIZE; back++) {
            ct_error error;
            inflate_every_way(with_byte_flipped(data, data.size - back), plain, &error);
            assert_status(error.status, CT_ERR_CORRUPT, &error);
        }
    }
}

/* A member with every optional field: extra, name, comment and the header's own checksum. */
static ct_string member_with_full_header(ct_string plain, size_t name_size)
{
    ct_string ours = gzipped(plain, 1, MEMBER);
    uint8_t *member = scratch_memory(ours.size + name_size + 32);
    uint8_t *at = ct_put_bytes(member, "\x1f\x8b\x08\x1e\0\0\0\0\0\xff\x02\0xy", 14);
    memset(at, 'n', name_size);
    at = ct_put_bytes(at + name_size, "\0comment", sizeof "\0comment");
    at = ct_put_integer(at, ct_crc32(0, member, (size_t)(at - member)), 2);
    at = ct_put_bytes(at, ours.data + CT_MEMBER_HEADER_SIZE, ours.size - CT_MEMBER_HEADER_SIZE);
    return (ct_string){(const char *)member, (size_t)(at - member)};
}

static void a_member_may_end_anywhere_near_the_end_of_a_read(void **state)
{
    (void)state;
    ct_string plain = ct_str("again and again and again");
    size_t size = member_with_full_header(plain, 0).size;
    for (size_t name_size = 4080 - size; name_size < 4100; name_size++) {
        ct_string member = member_with_full_header(plain, name_size);
        char *twice = scratch_memory(2 * member.size);
        memcpy(twice, member.data, member.size);
        memcpy(twice + member.size, member.data, member.size);
        assert_inflates_to((ct_string){twice, 2 * member.size},
                           ct_str(text_of("%s%s", plain.data, plain.data)));
    }
}

static void a_header_that_is_cut_or_damaged_is_refused(void **state)
{
    (void)state;
    ct_string plain = ct_str("text");
    ct_string member = member_with_full_header(plain, 4);
    for (size_t at = 1; at < 29; at++) {
        ct_error error;
        inflate_every_way((ct_string){member.data, at}, plain, &error);
        assert_status(error.status, CT_ERR_TRUNCATED, &error);
        assert_int_equal(inflate_every_way(with_byte_flipped(member, at), plain, &error), 0);
        assert_int_not_equal(error.status, CT_OK);
    }
}

static void a_cut_at_any_byte_gives_what_came_before_and_then_an_error(void **state)
{
    (void)state;
    ct_string plain = sample(5000);
    ct_string data = gzipped(plain, 1, MEMBER);
    size_t before = 0;
    for (size_t cut = 0; cut < data.size; cut++) {
        ct_error error;
        size_t size = inflate_every_way((ct_string){data.data, cut}, plain, &error);
        assert_status(error.status, CT_ERR_TRUNCATED, &error);
        assert_int_equal(error.offset, cut);
        assert_true(size >= before);
        assert_true(size == plain.size || cut < data.size - CT_MEMBER_TRAILER_SIZE);
        before = size;
    }
}

static void a_cut_between_our_members_is_noticed(void **state)
{
    (void)state;
    ct_string plain = sample(3 * MEMBER);
    ct_string data = gzipped(plain, 1, MEMBER);
    size_t cut = 0;
    for (size_t members = 1; members < 3; members++) {
        cut = member_end(data, cut);
        ct_error error;
        size_t size = inflate_every_way((ct_string){data.data, cut}, plain, &error);
        assert_int_equal(size, members * MEMBER);
        assert_status(error.status, CT_ERR_TRUNCATED, &error);
    }
}

static void a_bad_checksum_or_length_is_damage(void **state)
{
    (void)state;
    ct_string plain = sample(3 * MEMBER);
    ct_string data = gzipped(plain, 1, MEMBER);
    size_t trailer = member_end(data, member_end(data, 0)) - CT_MEMBER_TRAILER_SIZE;
    ct_error error;
    inflate_every_way(with_byte_flipped(data, trailer), plain, &error);
    assert_status(error.status, CT_ERR_CORRUPT, &error);
    assert_contains(error.message, "checksum");
    inflate_every_way(with_byte_flipped(data, trailer + 4), plain, &error);
    assert_status(error.status, CT_ERR_CORRUPT, &error);
}

static void a_false_label_changes_nothing(void **state)
{
    (void)state;
    ct_string plain = sample(2 * MEMBER + 100);
    ct_string data = gzipped(plain, 1, MEMBER);
    size_t last = member_end(data, member_end(data, 0));
    for (size_t i = 0; i < 8; i += 2) {
        assert_inflates_to(with_byte_flipped(data, LABEL_SIZES_AT + i), plain);
        assert_inflates_to(with_byte_flipped(data, last + LABEL_SIZES_AT + i), plain);
    }
}

typedef struct failing_source {
    ct_source source;
    ct_memory_source memory;
} failing_source;

static ct_status read_then_fail(ct_source *source, void *bytes, size_t size, size_t *got,
                                ct_error *error)
{
    ct_source *memory = &((failing_source *)source)->memory.source;
    memory->read(memory, bytes, size, got, error);
    return *got == size ? CT_OK : ct_fail(error, CT_ERR_IO, 0, "the disk is gone");
}

static void a_failure_beneath_comes_after_the_bytes_before_it(void **state)
{
    (void)state;
    ct_string plain = sample(2 * MEMBER);
    ct_string data = gzipped(plain, 1, MEMBER);
    failing_source failing = {{read_then_fail}, ct_source_of_memory(data.data, data.size)};
    ct_error error;
    assert_int_equal(inflate_from(&failing.source, 5000, plain, &error), plain.size);
    assert_status(error.status, CT_ERR_IO, &error);
}

int main(void)
{
    ct_heap_init(&heap, NULL, SIZE_MAX);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(gunzip_reads_what_we_write_at_the_edges_of_members),
        cmocka_unit_test(bytes_that_do_not_compress_survive),
        cmocka_unit_test(the_bytes_depend_on_neither_threads_nor_writes),
        cmocka_unit_test(members_from_any_writer_follow_one_another),
        cmocka_unit_test(zeros_may_follow_and_nothing_else),
        cmocka_unit_test(zeros_between_members_are_reported_after_all_the_rest),
        cmocka_unit_test(every_byte_of_a_trailer_is_checked_however_it_arrives),
        cmocka_unit_test(a_member_may_end_anywhere_near_the_end_of_a_read),
        cmocka_unit_test(a_header_that_is_cut_or_damaged_is_refused),
        cmocka_unit_test(a_cut_at_any_byte_gives_what_came_before_and_then_an_error),
        cmocka_unit_test(a_cut_between_our_members_is_noticed),
        cmocka_unit_test(a_bad_checksum_or_length_is_damage),
        cmocka_unit_test(a_false_label_changes_nothing),
        cmocka_unit_test(a_failure_beneath_comes_after_the_bytes_before_it),
    };
    return RUN_TESTS(tests);
}
