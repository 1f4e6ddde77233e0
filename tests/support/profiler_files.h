/* Writing the binary files of other profilers, for tests, fuzz seeds and benchmarks. It uses no
 * cmocka, and ends the program if memory runs out. */
#ifndef TEST_SUPPORT_PROFILER_FILES_H
#define TEST_SUPPORT_PROFILER_FILES_H

#include "core/base/buffer.h"

/* One file is in the making at a time. */
void begin_made_file(void);

/* The result lasts until the next file is begun. */
ct_string made_file(void);

void put_number(uint64_t number, size_t width);
void put_data(const void *bytes, size_t size);

/* ---- easy_profiler --------------------------------------------------------------------------- */

#define EASY_VERSION(major, minor) ((uint32_t)(major) << 24 | (uint32_t)(minor) << 16)

enum {
    EASY_EVENT,
    EASY_BLOCK,
    EASY_VALUE
};

typedef struct easy_header {
    uint32_t version;
    uint64_t process;
    uint64_t frequency;
    uint64_t begin;
    uint32_t records;
    uint32_t descriptors;
    uint32_t threads;
    uint16_t bookmarks;
} easy_header;

/* Begins a file, whose capture ends at tick 9000. */
void put_easy_header(easy_header header);

/* It is in demo.cpp, and its colour is 0xff102030. */
void put_easy_descriptor(uint8_t kind, const char *name, uint32_t line);

/* The switches and then the records follow, each after a 4-byte count. */
void put_easy_thread(uint64_t id, const char *name);
void put_easy_switch(uint64_t begin, uint64_t end, uint64_t to_thread, const char *process);
void put_easy_block(uint64_t begin, uint64_t end, uint32_t descriptor, const char *name);
void put_easy_value(uint64_t time, uint32_t descriptor, uint8_t type, bool is_array,
                    ct_string data);

/* Writes nothing for a version that has no trailer. */
void put_easy_signature(void);

/* Two threads, with one of everything that the version can hold. */
ct_string small_easy_capture(uint32_t version);

/* ---- hpcrun-flat ----------------------------------------------------------------------------- */

/* Begins a file. */
void put_flat_header(uint32_t modules);
void put_flat_module(const char *path, uint64_t load_address, uint32_t events);
void put_flat_event(const char *name, const char *description, uint64_t period, uint64_t buckets);
void put_flat_bucket(uint64_t offset, uint32_t count);

/* Three modules and two events. */
ct_string small_flat_profile(void);

/* ---- The Ark sampler ------------------------------------------------------------------------- */

enum {
    SMALL_ABC_KEY = 0x7f001000
};

/* The offsets of the small module's methods, and its checksum. */
typedef struct small_abc {
    ct_string file;
    uint32_t checksum;
    uint32_t main;
    uint32_t send;
    uint32_t send_overload;
} small_abc;

/* LApp; has main, and Lnet/Client; has send twice. Between them they use every tag. */
small_abc small_abc_module(void);

/* Begins a file. Frames of 8, 12 and 20 bytes are those of a 32-bit device. */
void begin_aspt(size_t frame_size);
void put_aspt_module(uint64_t key, uint32_t checksum, const char *path);

/* The frames follow, innermost first. */
void put_aspt_sample(uint32_t thread, uint32_t status, uint64_t depth);
void put_aspt_frame(uint64_t key, uint64_t method);

/* Seven samples in two threads, with the small module announced late under `path`. */
ct_string small_aspt_profile(size_t frame_size, const char *path);

#endif
