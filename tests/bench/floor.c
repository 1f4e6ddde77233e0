#include "bench/floor.h"

#include "bench/bench.h"
#include "core/base/bytes.h"
#include "core/base/pages.h"

#include <fcntl.h>
#include <unistd.h>

static void *resize_huge(void *block, size_t old_size, size_t new_size)
{
    void *resized = ct_default_allocator().resize(NULL, block, old_size, new_size);
    if (!resized && new_size > 0) {
        bench_fail("out of memory");
    }
    return resized;
}

double floor_read(const char *path)
{
    size_t size = (size_t)bench_file_size(path);
    double start = bench_now();
    int descriptor = open(path, O_RDONLY);
    void *block = resize_huge(NULL, 0, size);
    if (descriptor < 0 || read(descriptor, block, size) != (ssize_t)size) {
        bench_fail("cannot read %s", path);
    }
    close(descriptor);
    double seconds = bench_now() - start;
    resize_huge(block, size, 0);
    return seconds;
}

double floor_write(const ct_bytes *file, const char *path)
{
    double start = bench_now();
    int descriptor = open(path, O_WRONLY | O_CREAT | O_EXCL, 0644);
    if (descriptor < 0 || write(descriptor, file->data, file->size) != (ssize_t)file->size) {
        bench_fail("cannot write %s", path);
    }
    close(descriptor);
    double seconds = bench_now() - start;
    unlink(path);
    return seconds;
}

typedef struct scanner {
    const uint8_t *at;
    const uint8_t *end;
    uint32_t string_count;
} scanner;

static CT_ALWAYS_INLINE void require(bool condition)
{
    if (CT_UNLIKELY(!condition)) {
        bench_fail("the floor's scan refused the file");
    }
}

static CT_ALWAYS_INLINE const uint8_t *pass(scanner *scan, uint64_t size)
{
    require(size <= (size_t)(scan->end - scan->at));
    scan->at += size;
    return scan->at - size;
}

static CT_ALWAYS_INLINE void pass_list(scanner *scan, uint64_t item_size)
{
    pass(scan, ct_get_u32(pass(scan, 4)) * item_size);
}

static CT_ALWAYS_INLINE void pass_node(scanner *scan)
{
    const uint8_t *head = pass(scan, 44);
    require(ct_get_u32(head + 8) < scan->string_count);
    require(ct_get_u32(head + 12) < scan->string_count);
    pass_list(scan, 8);
    for (uint32_t args = ct_get_u32(pass(scan, 4)); args > 0; args--) {
        const uint8_t *arg = pass(scan, 5);
        require(ct_get_u32(arg) < scan->string_count && arg[4] <= CT_BOOL);
        if (arg[4] == CT_STRING) {
            require(ct_get_u32(pass(scan, 4)) < scan->string_count);
        } else {
            pass(scan, arg[4] == CT_BOOL ? 1 : 8);
        }
    }
}

/* The index is a table of offsets and an open-addressed table of ids. */
static CT_ALWAYS_INLINE void pass_thread(scanner *scan)
{
    size_t count = ct_get_u32(pass(scan, 16) + 12);
    size_t slot_count = 16;
    while (slot_count < count + count / 2) {
        slot_count *= 2;
    }
    size_t size = count * sizeof(void *) + slot_count * sizeof(uint32_t);
    const uint8_t **records = resize_huge(NULL, 0, size);
    uint32_t *slots = memset(records + count, 0, slot_count * sizeof *slots);
    for (size_t i = 0; i < count; i++) {
        records[i] = scan->at;
        pass_node(scan);
        size_t slot = (size_t)ct_get_u64(records[i]) & (slot_count - 1);
        while (slots[slot] != 0) {
            slot = (slot + 1) & (slot_count - 1);
        }
        slots[slot] = (uint32_t)i + 1;
    }
    pass_list(scan, 8);
    pass_list(scan, 8);
    resize_huge(records, size, 0);
}

double floor_scan(const ct_bytes *file)
{
    double start = bench_now();
    scanner scan = {.at = file->data, .end = (const uint8_t *)file->data + file->size};
    scan.string_count = ct_get_u32(pass(&scan, 20) + 16);
    for (uint32_t i = 0; i < scan.string_count; i++) {
        pass_list(&scan, 1);
    }
    for (uint32_t threads = ct_get_u32(pass(&scan, 4)); threads > 0; threads--) {
        pass_thread(&scan);
    }
    require(scan.at == scan.end);
    return bench_now() - start;
}
