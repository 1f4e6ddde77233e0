/* Builds a call tree on several threads, saves it, loads it, compares the two and prints one.
 *
 * usage: round_trip [FILE] */
#include <calltree/calltree.h>

#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>

enum {
    WORKERS = 2
};

typedef struct worker {
    pthread_t thread;
    ct_builder *builder;
    uint32_t number;
} worker;

/* What a profiler does on each thread. A real one would read a clock; these times are in
 * microseconds. Nothing is checked here, since ct_builder_finish() reports any failure. */
static void *record_work(void *argument)
{
    const worker *self = argument;
    ct_thread_key key = {.pid = 100, .tid = self->number};
    ct_recorder *recorder = ct_builder_recorder(self->builder, key);
    ct_name app = ct_intern(recorder, ct_str("app"));
    ct_name posix = ct_intern(recorder, ct_str("POSIX"));

    ct_enter(recorder, ct_intern(recorder, ct_str("train")), app, 0);
    ct_add_arg(recorder, ct_intern(recorder, ct_str("loss")), ct_double_value(0.25));

    ct_enter(recorder, ct_intern(recorder, ct_str("read")), posix, 10);
    ct_add_arg(recorder, ct_intern(recorder, ct_str("path")), ct_string_value(ct_str("a.npz")));
    ct_add_arg(recorder, ct_intern(recorder, ct_str("size")), ct_u64_value(4096));
    ct_add_arg(recorder, ct_intern(recorder, ct_str("cached")), ct_bool_value(self->number > 1));
    ct_leave(recorder, 250 / self->number);

    ct_enter(recorder, ct_intern(recorder, ct_str("close")), posix, 260);
    ct_add_arg(recorder, ct_intern(recorder, ct_str("result")), ct_i64_value(-1));
    ct_leave(recorder, 265);

    ct_leave(recorder, 900);
    return NULL;
}

static ct_status build(ct_tree **tree, ct_error *error)
{
    ct_builder *builder = NULL;
    ct_status status = ct_builder_new(NULL, &builder, error);
    if (status != CT_OK) {
        return status;
    }
    worker workers[WORKERS];
    uint32_t started = 0;
    for (; started < WORKERS; started++) {
        workers[started] = (worker){.builder = builder, .number = started + 1};
        if (pthread_create(&workers[started].thread, NULL, record_work, &workers[started]) != 0) {
            fputs("round_trip: cannot start a thread\n", stderr);
            break;
        }
    }
    for (uint32_t i = 0; i < started; i++) {
        pthread_join(workers[i].thread, NULL);
    }
    status = ct_builder_finish(builder, 0, tree, error);
    ct_builder_free(builder);
    return status;
}

/* A tree that is saved and loaded keeps every byte. */
static ct_status compare(const ct_tree *a, const ct_tree *b, bool *are_equal, ct_error *error)
{
    ct_bytes first = {0};
    ct_bytes second = {0};
    ct_status status = ct_save_memory(a, NULL, &first, error);
    if (status == CT_OK) {
        status = ct_save_memory(b, NULL, &second, error);
    }
    *are_equal = status == CT_OK && first.size == second.size &&
                 memcmp(first.data, second.data, first.size) == 0;
    ct_bytes_free(&first);
    ct_bytes_free(&second);
    return status;
}

static void print_arg(const ct_arg *arg)
{
    printf(" %s=", arg->key.data);
    switch (arg->value.type) {
    case CT_STRING:
        printf("%s", arg->value.as.string.data);
        break;
    case CT_U64:
        printf("%" PRIu64, arg->value.as.u64);
        break;
    case CT_I64:
        printf("%" PRId64, arg->value.as.i64);
        break;
    case CT_DOUBLE:
        printf("%g", arg->value.as.f64);
        break;
    case CT_BOOL:
        printf("%s", arg->value.as.boolean ? "true" : "false");
        break;
    }
}

static ct_step print_call(void *context, const ct_node *node, size_t depth)
{
    (void)context;
    printf("%*s%s %" PRIu64 " us", 2 * (int)depth, "", node->name.data, node->duration);
    ct_arg arg;
    for (ct_arg_iterator args = ct_node_args(node); ct_next_arg(&args, &arg);) {
        print_arg(&arg);
    }
    putchar('\n');
    return CT_CONTINUE;
}

static ct_status print_tree(const ct_tree *tree, ct_error *error)
{
    const ct_visitor printer = {.enter = print_call};
    ct_status status = CT_OK;
    for (size_t i = 0; i < ct_tree_thread_count(tree) && status == CT_OK; i++) {
        const ct_thread *thread = ct_tree_thread(tree, i);
        printf("thread %" PRIu32 "\n", ct_thread_key_of(thread).tid);
        status = ct_walk(thread, &printer, error);
    }
    return status;
}

int main(int argc, char **argv)
{
    const char *path = argc > 1 ? argv[1] : "round_trip.ct";
    ct_tree *built = NULL;
    ct_tree *loaded = NULL;
    bool are_equal = false;
    ct_error error;

    if (build(&built, &error) == CT_OK && ct_save(built, path, NULL, &error) == CT_OK &&
        ct_load(path, NULL, &loaded, &error) == CT_OK &&
        compare(built, loaded, &are_equal, &error) == CT_OK &&
        print_tree(loaded, &error) == CT_OK) {
        printf("The loaded tree %s the saved one.\n", are_equal ? "equals" : "differs from");
    } else {
        fprintf(stderr, "round_trip: %s\n", error.message);
    }
    ct_tree_free(built);
    ct_tree_free(loaded);
    return error.status == CT_OK && are_equal ? 0 : 1;
}
