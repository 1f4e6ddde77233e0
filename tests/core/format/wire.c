#include "core/format/wire.h"

#include "support/faulty_heap.h"

#include <stdlib.h>

static char *put_integer(char *at, uint64_t value, uint64_t width)
{
    for (uint64_t i = 0; i < width; i++) {
        *at++ = (char)(value >> (8 * i));
    }
    return at;
}

static char *put_text(char *at, const char *text, size_t size)
{
    for (size_t i = 0; i < size; i++) {
        *at++ = (char)(text[i] == '~' ? '\0' : text[i]);
    }
    return at;
}

static char *put_word(char *at, const char *word, size_t size)
{
    if (word[0] == 'H') {
        return put_text(at, "DFTCGRP2\2~~~~~~~", 16);
    }
    if (word[0] == '\'') {
        return put_text(put_integer(at, size - 1, 4), word + 1, size - 1);
    }
    char *end = NULL;
    uint64_t first = strtoull(word, &end, 0);
    return *end == ':' ? put_integer(at, strtoull(end + 1, NULL, 0), first)
                       : put_integer(at, first, 4);
}

ct_string wire(const char *spelling)
{
    char *bytes = scratch_memory(16 * strlen(spelling));
    char *at = bytes;
    for (spelling += strspn(spelling, " "); *spelling; spelling += strspn(spelling, " ")) {
        size_t size = strcspn(spelling, " ");
        at = put_word(at, spelling, size);
        spelling += size;
    }
    return (ct_string){bytes, (size_t)(at - bytes)};
}

static ct_error refusal_with(ct_string bytes, bool borrow)
{
    /* An exact copy lets a sanitizer see a read past the end. */
    char *exact = malloc(bytes.size + (bytes.size == 0));
    if (!exact) {
        fail_test("out of memory");
    }
    memcpy(exact, bytes.data, bytes.size);

    faulty_heap heap = {0};
    const ct_load_options options = {.allocator = allocator_of(&heap), .borrow = borrow};
    ct_tree *tree = (ct_tree *)&heap;
    ct_error error;
    ct_status status = ct_load_memory(exact, bytes.size, &options, &tree, &error);
    free(exact);

    assert_int_not_equal(status, CT_OK);
    assert_int_equal(error.status, status);
    assert_null(tree);
    assert_int_equal(heap.live_bytes, 0);
    assert_in_range(heap.peak_bytes, 0, 64 << 10); /* no count in a small file asks for much */
    return error;
}

ct_error refusal_of(ct_string bytes)
{
    ct_error copied = refusal_with(bytes, false);
    ct_error borrowed = refusal_with(bytes, true);
    assert_int_equal(copied.status, borrowed.status);
    assert_int_equal(copied.offset, borrowed.offset);
    assert_string_equal(copied.message, borrowed.message);
    return copied;
}
