#include "core/io/scratch.h"
#include "support/faulty_io.h"
#include "support/shell.h"

#include <stdlib.h>

enum {
    CHUNK = 400000,
    CHUNKS = 4
};

static ct_status fill_and_read(void *context, ct_error *error)
{
    static uint8_t written[CHUNKS * CHUNK];
    static uint8_t got[CHUNKS * CHUNK];
    for (size_t i = 0; i < sizeof written; i += 97) {
        written[i] = (uint8_t)(i % 251);
    }
    ct_heap heap;
    ct_heap_init(&heap, NULL, 2 << 20);
    ct_scratch scratch;
    ct_scratch_open(&scratch, context, &heap);
    ct_status status = CT_OK;
    for (size_t at = 0; at < sizeof written && status == CT_OK; at += CHUNK) {
        uint64_t offset = 0;
        status = ct_scratch_append(&scratch, written + at, CHUNK, &offset, error);
        assert_int_equal(offset, at);
    }
    assert_int_equal(temporary_file_count(), 0);
    for (size_t at = 5; at < sizeof got && status == CT_OK; at += 2 * CHUNK) {
        status = ct_scratch_read(&scratch, at, got, sizeof got - at, error);
        assert_true(status != CT_OK || memcmp(got, written + at, sizeof got - at) == 0);
    }
    ct_scratch_close(&scratch);
    return status;
}

static void bytes_come_back_from_memory_and_from_the_file(void **state)
{
    (void)state;
    char beside[] = "out.ct";
    ct_error error;
    assert_ok(fill_and_read(beside, &error), &error);
}

static void an_error_names_the_folder(void **state)
{
    (void)state;
    char beside[] = "missing/out.ct";
    char stream[] = "/dev/stdout";
    ct_error error;
    assert_status(fill_and_read(beside, &error), CT_ERR_IO, &error);
    assert_contains(error.message, "missing/: cannot make a scratch file");
    setenv("TMPDIR", "absent", 1);
    assert_status(fill_and_read(stream, &error), CT_ERR_IO, &error);
    assert_contains(error.message, "absent/: cannot make a scratch file");
    unsetenv("TMPDIR");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(bytes_come_back_from_memory_and_from_the_file),
        cmocka_unit_test(an_error_names_the_folder),
    };
    return RUN_TESTS(tests);
}
