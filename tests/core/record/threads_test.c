/* Many threads recording into one builder. ThreadSanitizer runs this too. */
#include "core/record/script.h"
#include "support/shell.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <unistd.h>

enum {
    WORKERS = 4,
    STEPS = 20000,
    SHARED_NAMES = 2000
};

typedef struct worker {
    pthread_t thread;
    ct_builder *builder;
    uint32_t tid;
    ct_name names[SHARED_NAMES];
} worker;

static void *work(void *argument)
{
    worker *self = argument;
    script program = start_script(self->builder, self->tid);
    for (unsigned i = 0; i < SHARED_NAMES; i++) {
        char text[16];
        snprintf(text, sizeof text, "shared %u", i);
        self->names[i] = ct_intern(program.recorders[0], ct_str(text));
    }
    ct_builder_add_metadata(self->builder, "worker", ct_bool_value(true));
    for (unsigned i = 0; i < STEPS; i++) {
        take_step(&program);
    }
    ct_end_thread(program.recorders[1], program.time);
    return NULL;
}

static const char *outline_of_workers(ct_builder *builder, bool is_parallel)
{
    static worker workers[WORKERS];
    for (uint32_t i = 0; i < WORKERS; i++) {
        workers[i] = (worker){.builder = builder, .tid = 1 + 2 * i};
        if (is_parallel) {
            assert_int_equal(pthread_create(&workers[i].thread, NULL, work, &workers[i]), 0);
        } else {
            work(&workers[i]);
        }
    }
    for (size_t i = 0; i < WORKERS && is_parallel; i++) {
        pthread_join(workers[i].thread, NULL);
        assert_memory_equal(workers[i].names, workers[0].names, sizeof workers[0].names);
    }
    ct_tree *tree = finish_builder(builder);
    assert_verifies(tree);
    assert_int_equal(ct_tree_metadata(tree).count, WORKERS);
    const char *outline = outline_of(tree);
    ct_tree_free(tree);
    return outline;
}

static void threads_record_and_intern_at_once_as_they_would_in_turn(void **state)
{
    (void)state;
    const char *expected = outline_of_workers(new_builder(), false);
    assert_true(strcmp(outline_of_workers(new_builder(), true), expected) == 0);
    assert_true(strcmp(outline_of_workers(journaled_builder("a.ctj", 1 << 20), true), expected) ==
                0);
    ct_tree *tree = load_file("a.ctj");
    assert_true(strcmp(outline_of(tree), expected) == 0);
    ct_tree_free(tree);
}

static void *record_after_cancelling(void *builder)
{
    pthread_cancel(pthread_self());
    run_script(builder, STEPS);
    return NULL;
}

static void a_thread_is_never_cancelled_inside_the_journal(void **state)
{
    (void)state;
    ct_builder *builder = journaled_builder("cancel.ctj", 1);
    pthread_t thread;
    void *result = NULL;
    assert_int_equal(pthread_create(&thread, NULL, record_after_cancelling, builder), 0);
    pthread_join(thread, &result);
    assert_null(result);
    ct_tree_free(finish_builder(builder));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(threads_record_and_intern_at_once_as_they_would_in_turn),
        cmocka_unit_test(a_thread_is_never_cancelled_inside_the_journal),
    };
    return RUN_TESTS(tests);
}
