/* Ark's modules. Importing reads them from files, so this calls the parser itself. */
#include "convert/formats/ark/ark.h"
#include "fuzz/fuzz.h"
#include "support/profiler_files.h"

static bool lies_within(ct_string text, const ct_buffer *file)
{
    size_t at = (size_t)((const uint8_t *)text.data - file->data);
    return at < file->size && text.size < file->size - at && !memchr(text.data, '\0', text.size);
}

static void check_methods(const ct_abc *abc)
{
    size_t found = 0;
    for (size_t offset = 0; offset < abc->bytes.size; offset++) {
        ct_string owner;
        ct_string name;
        if (ct_abc_find_method(abc, offset, &owner, &name)) {
            fuzz_require(lies_within(owner, &abc->bytes) && lies_within(name, &abc->bytes),
                         "names are strings of the file");
            found++;
        }
    }
    fuzz_require(found <= abc->bytes.size / 10, "a method takes ten bytes or more");
}

void fuzz_one(const uint8_t *data, size_t size)
{
    ct_heap heap;
    ct_heap_init(&heap, NULL, FUZZ_MAX_MEMORY);
    ct_abc abc = {.bytes.heap = &heap};
    fuzz_require(ct_buffer_append(&abc.bytes, data, size) &&
                     ct_buffer_set_capacity(&abc.bytes, size),
                 "the input fits");
    fuzz_result result = {0};
    result.status = ct_abc_index(&abc, &result.error);
    if (result.status == CT_OK) {
        (void)ct_abc_is_intact(&abc);
        check_methods(&abc);
    } else {
        fuzz_check_result(&result);
    }
    ct_abc_free(&abc);
}

void fuzz_seeds(void)
{
    fuzz_add_seed(small_abc_module().file);
}
