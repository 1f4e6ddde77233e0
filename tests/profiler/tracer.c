/* A tracer that replaces malloc(), free(), write() and pwrite() for the whole process, the library
 * included, and a program for it to trace.
 *
 * usage: tracer memory|journal default|own     (where the builder records, and its allocator)
 * Saves traced.ct, and prints how often malloc() was called from inside the library. */
#include <calltree/record.h>

#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

enum {
    THREADS = 100, /* enough that qsort() would allocate to sort them */
    ROUNDS = 300
};

/* NOLINTBEGIN(bugprone-reserved-identifier): the C library's names for its own allocator */
void *__libc_malloc(size_t size);
void *__libc_realloc(void *block, size_t size);
void __libc_free(void *block);
/* NOLINTEND(bugprone-reserved-identifier) */

static ct_builder *_Atomic builder;
static atomic_uint next_tid;
static atomic_size_t library_mallocs;
static _Thread_local uint32_t tid;
static _Thread_local uint64_t clock_ticks;
static _Thread_local unsigned library_depth;

/* It has no guard against coming back in: the library's own must be enough. */
static ct_recorder *begin(const char *name)
{
    library_depth++;
    tid = tid != 0 ? tid : ++next_tid;
    ct_recorder *recorder = ct_builder_recorder(builder, (ct_thread_key){1, tid, 0});
    ct_enter(recorder, ct_intern(recorder, ct_str(name)), 0, ++clock_ticks);
    library_depth--;
    return recorder;
}

static void end(ct_recorder *recorder, size_t size)
{
    library_depth++;
    ct_add_arg(recorder, ct_intern(recorder, ct_str("size")), ct_u64_value(size));
    ct_leave(recorder, ++clock_ticks);
    library_depth--;
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the headers' are reserved */

void *malloc(size_t size)
{
    library_mallocs += library_depth > 0;
    ct_recorder *recorder = begin("malloc");
    void *block = __libc_malloc(size);
    end(recorder, size);
    return block;
}

void *realloc(void *block, size_t size)
{
    library_mallocs += library_depth > 0;
    ct_recorder *recorder = begin("realloc");
    block = __libc_realloc(block, size);
    end(recorder, size);
    return block;
}

void free(void *block)
{
    ct_recorder *recorder = begin("free");
    __libc_free(block);
    end(recorder, 0);
}

ssize_t write(int descriptor, const void *bytes, size_t size)
{
    ct_recorder *recorder = begin("write");
    ssize_t count = (ssize_t)syscall(SYS_write, descriptor, bytes, size);
    end(recorder, size);
    return count;
}

ssize_t pwrite(int descriptor, const void *bytes, size_t size, off_t offset)
{
    ct_recorder *recorder = begin("pwrite");
    struct iovec piece = {.iov_len = size};
    memcpy(&piece.iov_base, &bytes, sizeof bytes); /* an iovec has no const */
    ssize_t count = pwritev(descriptor, &piece, 1, offset);
    end(recorder, size);
    return count;
}

/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */

static void *resize_untraced(void *context, void *block, size_t old_size, size_t new_size)
{
    (void)context;
    (void)old_size;
    if (new_size == 0) {
        __libc_free(block);
        return NULL;
    }
    return __libc_realloc(block, new_size);
}

static void *work(void *sink)
{
    ct_recorder *recorder = begin("work");
    for (int i = 0; i < ROUNDS; i++) {
        char *block = malloc(12345);
        if (!block || write(*(const int *)sink, "traced", 6) != 6) {
            abort();
        }
        free(block);
    }
    end(recorder, 0);
    return NULL;
}

static void run_threads(void)
{
    int sink = open("/dev/null", O_WRONLY);
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++) {
        if (pthread_create(&threads[i], NULL, work, &sink) != 0) {
            abort();
        }
    }
    for (int i = 0; i < THREADS; i++) {
        pthread_join(threads[i], NULL);
    }
}

int main(int argc, char **argv)
{
    if (argc != 3) {
        return 2;
    }
    ct_allocator untraced = {.resize = resize_untraced};
    ct_builder_options options = {.allocator = strcmp(argv[2], "own") == 0 ? &untraced : NULL};
    ct_builder *made = NULL;
    ct_error error;
    library_depth++;
    ct_status status = ct_builder_new(&options, &made, &error);
    if (status == CT_OK && strcmp(argv[1], "journal") == 0) {
        status = ct_builder_journal(made, "traced.ctj", 0, &error);
    }
    library_depth--;
    if (status == CT_OK) {
        builder = made;
        run_threads();
        library_depth++;
        status = ct_builder_save(made, 0, "traced.ct", NULL, &error);
    }
    builder = NULL;
    ct_builder_free(made);
    if (status != CT_OK) {
        fprintf(stderr, "%s\n", error.message);
        return 1;
    }
    printf("%zu", (size_t)library_mallocs);
    return 0;
}
