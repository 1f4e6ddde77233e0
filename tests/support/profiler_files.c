#include "support/profiler_files.h"

#include "core/base/bytes.h"

#include <stdlib.h>
#include <zlib.h>

static ct_heap heap;
static ct_buffer file;
static uint32_t easy_version;
static size_t aspt_frame_size;

void begin_made_file(void)
{
    ct_buffer_free(&file);
    ct_heap_init(&heap, NULL, SIZE_MAX);
    file.heap = &heap;
}

ct_string made_file(void)
{
    return (ct_string){(const char *)file.data, file.size};
}

void put_data(const void *bytes, size_t size)
{
    if (!ct_buffer_append(&file, bytes, size)) {
        abort();
    }
}

void put_number(uint64_t number, size_t width)
{
    uint8_t bytes[8];
    ct_put_u64(bytes, number);
    put_data(bytes, width);
}

static void put_terminated(const char *text)
{
    put_data(text, strlen(text) + 1);
}

static void put_counted(const char *text, size_t width)
{
    put_number(strlen(text), width);
    put_data(text, strlen(text));
}

/* ---- easy_profiler --------------------------------------------------------------------------- */

static size_t easy_id_size(void)
{
    return easy_version >= EASY_VERSION(1, 3) ? 8 : 4;
}

void put_easy_header(easy_header header)
{
    const uint64_t ample_bytes = UINT64_C(1) << 40;
    begin_made_file();
    easy_version = header.version;
    put_data("ysaE", 4);
    put_number(header.version, 4);
    put_number(header.process, header.version > EASY_VERSION(1, 0) ? easy_id_size() : 0);
    put_number(header.frequency, 8);
    put_number(header.begin, 8);
    put_number(9000, 8);
    size_t early_total_size = header.version >= EASY_VERSION(2, 0) ? 8 : 0;
    put_number(ample_bytes, early_total_size);
    put_number(ample_bytes, early_total_size);
    put_number(header.records, 4);
    put_number(ample_bytes, 8 - early_total_size);
    put_number(header.descriptors, 4);
    put_number(ample_bytes, 8 - early_total_size);
    if (header.version >= EASY_VERSION(2, 1)) {
        put_number(header.threads, 4);
        put_number(header.bookmarks, 4);
    }
}

void put_easy_descriptor(uint8_t kind, const char *name, uint32_t line)
{
    put_number(16 + strlen(name) + 1 + sizeof "demo.cpp", 2);
    put_number(0, 4);
    put_number(line, 4);
    put_number(0xff102030, 4);
    put_number(kind, 1);
    put_number(1, 1);
    put_number(strlen(name) + 1, 2);
    put_terminated(name);
    put_terminated("demo.cpp");
}

void put_easy_thread(uint64_t id, const char *name)
{
    put_number(id, easy_id_size());
    put_number(strlen(name) + 1, 2);
    put_terminated(name);
}

static void put_easy_span(uint64_t begin, uint64_t end, size_t rest_size)
{
    put_number(16 + rest_size, 2);
    put_number(begin, 8);
    put_number(end, 8);
}

void put_easy_switch(uint64_t begin, uint64_t end, uint64_t to_thread, const char *process)
{
    put_easy_span(begin, end, easy_id_size() + strlen(process) + 1);
    put_number(to_thread, easy_id_size());
    put_terminated(process);
}

void put_easy_block(uint64_t begin, uint64_t end, uint32_t descriptor, const char *name)
{
    put_easy_span(begin, end, 4 + strlen(name) + 1);
    put_number(descriptor, 4);
    put_terminated(name);
}

void put_easy_value(uint64_t time, uint32_t descriptor, uint8_t type, bool is_array, ct_string data)
{
    put_easy_span(time, time, 18 + data.size);
    put_number(descriptor, 6);
    put_number(data.size, 2);
    put_number(type, 1);
    put_number(is_array, 1);
    put_number(77, 8);
    put_data(data.data, data.size);
}

void put_easy_signature(void)
{
    put_data("ysaE", easy_version >= EASY_VERSION(2, 1) ? 4 : 0);
}

ct_string small_easy_capture(uint32_t version)
{
    put_easy_header((easy_header){version, 42, 500000000, 5, 6, 4, 2, 1});
    put_easy_descriptor(EASY_BLOCK, "frame", 10);
    put_number(0, 2);
    put_easy_descriptor(EASY_EVENT, "vsync", 20);
    put_easy_descriptor(EASY_VALUE, "queue", 30);

    put_easy_thread(7, "Main");
    put_number(1, 4);
    put_easy_switch(15, 18, 99, "other");
    put_number(4, 4);
    put_easy_block(12, 20, 0, "load");
    put_easy_block(25, 25, 2, "");
    put_easy_value(30, 3, 4, true, (ct_string){"\1\0\376\377", 4});
    put_easy_block(10, 50, 0, "");

    put_easy_thread(8, "");
    put_number(0, 4);
    put_number(1, 4);
    put_easy_block(2, 40, 0, "");

    put_easy_signature();
    if (version >= EASY_VERSION(2, 1)) {
        put_number(12 + sizeof "look", 2);
        put_number(33, 8);
        put_number(0xff00ff00, 4);
        put_terminated("look");
    }
    put_easy_signature();
    return made_file();
}

/* ---- hpcrun-flat ----------------------------------------------------------------------------- */

void put_flat_header(uint32_t modules)
{
    begin_made_file();
    put_data("HPCRUN-FLAT_______01.00l", 24);
    put_number(modules, 4);
}

void put_flat_module(const char *path, uint64_t load_address, uint32_t events)
{
    put_counted(path, 4);
    put_number(load_address, 8);
    put_number(events, 4);
}

void put_flat_event(const char *name, const char *description, uint64_t period, uint64_t buckets)
{
    put_counted(name, 4);
    put_counted(description, 4);
    put_number(period, 8);
    put_number(buckets, 8);
}

void put_flat_bucket(uint64_t offset, uint32_t count)
{
    put_number(count, 4);
    put_number(offset, 8);
}

ct_string small_flat_profile(void)
{
    put_flat_header(3);
    put_flat_module("/lib/b.so", 0x1000, 2);
    put_flat_event("CYCLES", "All cycles", 1000, 2);
    put_flat_bucket(4, 3);
    put_flat_bucket(16, UINT32_MAX);
    put_flat_event("MISSES", "", 50, 2);
    put_flat_bucket(8, 1);
    put_flat_bucket(16, 2);

    put_flat_module("/bin/a", 0x400000, 2);
    put_flat_event("CYCLES", "All cycles", 1000, 0);
    put_flat_event("MISSES", "", 50, 0);

    put_flat_module("/lib/b.so", UINT64_MAX - 3, 2);
    put_flat_event("CYCLES", "All cycles", 1000, 1);
    put_flat_bucket(8, 5);
    put_flat_event("MISSES", "", 50, 0);
    return made_file();
}

/* ---- The Ark sampler ------------------------------------------------------------------------- */

static uint32_t put_abc_string(const char *text)
{
    uint32_t offset = (uint32_t)file.size;
    put_number(2 * strlen(text) + 1, 1);
    put_terminated(text);
    return offset;
}

static void put_abc_tags(uint8_t first, uint8_t last, size_t payload_size)
{
    for (unsigned tag = first; tag <= last; tag++) {
        put_number(tag, 1);
        put_number(UINT64_MAX, payload_size);
    }
}

static uint32_t put_abc_class(const char *descriptor, uint8_t fields, uint8_t methods)
{
    uint32_t offset = put_abc_string(descriptor);
    put_number(0, 4);
    put_data("\201\1", 2);
    put_number(fields, 1);
    put_number(methods, 1);
    put_data("\1\2abcd", 6);
    put_abc_tags(2, 2, 1);
    put_abc_tags(3, 7, 4);
    put_number(0, 1);
    for (unsigned i = 0; i < fields; i++) {
        put_number(0, 8);
        put_data("\1\1\200\200\200\200\200\200\200\200\200\177", 12);
        put_abc_tags(2, 6, 4);
        put_number(0, 1);
    }
    return offset;
}

static uint32_t put_abc_method(uint32_t name)
{
    uint32_t offset = (uint32_t)file.size;
    put_number(0, 4);
    put_number(name, 4);
    put_number(1, 1);
    put_abc_tags(10, 10, 2);
    put_abc_tags(1, 1, 4);
    put_abc_tags(2, 2, 1);
    put_abc_tags(3, 9, 4);
    put_number(0, 1);
    return offset;
}

small_abc small_abc_module(void)
{
    small_abc module;
    begin_made_file();
    put_data((const char[40]){"PANDA"}, 40);
    uint32_t foreign = put_abc_string("LForeign;");
    uint32_t main_name = put_abc_string("main");
    uint32_t send_name = put_abc_string("send");
    uint32_t app = put_abc_class("LApp;", 1, 1);
    module.main = put_abc_method(main_name);
    uint32_t client = put_abc_class("Lnet/Client;", 0, 2);
    module.send = put_abc_method(send_name);
    module.send_overload = put_abc_method(send_name);
    uint32_t index = (uint32_t)file.size;
    put_number(client, 4);
    put_number(foreign, 4);
    put_number(app, 4);

    const uint32_t header[] = {(uint32_t)file.size, foreign, main_name - foreign, 0, 3, index};
    for (size_t i = 0; i < CT_COUNT_OF(header); i++) {
        ct_put_u32(file.data + 16 + 4 * i, header[i]);
    }
    module.checksum = (uint32_t)adler32(1, file.data + 12, (uInt)file.size - 12);
    ct_put_u32(file.data + 8, module.checksum);
    module.file = made_file();
    return module;
}

static size_t aspt_word_size(void)
{
    return aspt_frame_size == 16 || aspt_frame_size >= 24 ? 8 : 4;
}

void begin_aspt(size_t frame_size)
{
    begin_made_file();
    aspt_frame_size = frame_size;
}

void put_aspt_module(uint64_t key, uint32_t checksum, const char *path)
{
    put_number(UINT32_MAX, aspt_word_size());
    put_number(key, aspt_word_size());
    put_number(checksum, 4);
    put_counted(path, aspt_word_size());
}

void put_aspt_sample(uint32_t thread, uint32_t status, uint64_t depth)
{
    put_number(thread, 4);
    put_number(status, 4);
    put_number(depth, aspt_word_size());
}

void put_aspt_frame(uint64_t key, uint64_t method)
{
    put_number(method, aspt_word_size());
    put_number(key, aspt_word_size());
    for (size_t size = 2 * aspt_word_size(); size < aspt_frame_size; size += 4) {
        put_number(size % 8 == 0 ? 12 : 0xcdcdcdcd, 4);
    }
}

ct_string small_aspt_profile(size_t frame_size, const char *path)
{
    const small_abc module = small_abc_module();
    const uint32_t leaves[] = {module.send, module.send_overload, module.send, module.send};
    begin_aspt(frame_size);
    for (size_t i = 0; i < CT_COUNT_OF(leaves); i++) {
        put_aspt_sample(i < 3 ? 5 : 6, i == 2 ? 2 : 1, 2);
        put_aspt_frame(SMALL_ABC_KEY, leaves[i]);
        put_aspt_frame(SMALL_ABC_KEY, module.main);
    }
    put_aspt_module(SMALL_ABC_KEY, module.checksum, path);
    put_aspt_sample(6, 2, 2);
    put_aspt_frame(1, 1);
    put_aspt_frame(SMALL_ABC_KEY, module.main);
    put_aspt_sample(6, 1, 1);
    put_aspt_frame(1, 1);
    put_aspt_sample(5, 1, 2);
    put_aspt_frame(2, 777);
    put_aspt_frame(SMALL_ABC_KEY, module.main);
    return made_file();
}
