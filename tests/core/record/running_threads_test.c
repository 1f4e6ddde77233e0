/* Stopping, snapshots and loads while threads record. The environment's CALLTREE_ROUNDS asks for
 * more rounds of each, as is worth doing under a sanitizer. */
#include "core/record/script.h"
#include "support/shell.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum {
    WORKERS = 3,
    MOST_CALLS = 12000, /* of a worker, so that a slow main thread is not swamped */
    USUAL_ROUNDS = 12,
    RING_SIZE = 128 << 10
};

typedef enum medium {
    IN_MEMORY,
    IN_JOURNAL,
    IN_RING,
    MEDIUM_COUNT
} medium;

typedef struct worker {
    pthread_t thread;
    struct crew *crew;
    uint32_t tid;
    atomic_size_t ended; /* calls */
} worker;

typedef struct crew {
    ct_builder *builder;
    medium where;
    atomic_bool may_rest;
    worker workers[WORKERS];
} crew;

static unsigned round_count(void)
{
    const char *rounds = getenv("CALLTREE_ROUNDS");
    return rounds ? (unsigned)strtoul(rounds, NULL, 10) : USUAL_ROUNDS;
}

static void nap(void)
{
    nanosleep(&(struct timespec){.tv_nsec = 20000}, NULL);
}

/* Call N starts at N + 1, and some have a name or a string that no call had before. */
static void *work(void *argument)
{
    worker *self = argument;
    ct_recorder *recorder =
        ct_builder_recorder(self->crew->builder, (ct_thread_key){1, self->tid, 0});
    ct_name step = ct_intern(recorder, ct_str("step"));
    ct_enter(recorder, ct_intern(recorder, ct_str("loop")), 0, 0);
    for (size_t n = 0; !self->crew->may_rest; n++) {
        char text[32];
        snprintf(text, sizeof text, "step %zu", n);
        if (n >= MOST_CALLS || n % 256 == 255) {
            nap();
        }
        if (n < MOST_CALLS) {
            ct_enter(recorder, n % 256 == 0 ? ct_intern(recorder, ct_str(text)) : step, 0, n + 1);
            if (n % 8 == 0) {
                ct_add_arg(recorder, step, ct_string_value(ct_str(text)));
            }
            ct_leave(recorder, n + 1);
            self->ended =
                ct_depth(recorder) == 1 && !ct_has_stopped(recorder) ? n + 1 : self->ended;
        }
    }
    return NULL;
}

/* These use no cmocka, so a child may call them. */
static bool start_crew(crew *team, unsigned round)
{
    *team = (crew){.where = (medium)(round % MEDIUM_COUNT)};
    remove("live.ctj");
    ct_status status = ct_builder_new(NULL, &team->builder, NULL);
    if (status == CT_OK && team->where == IN_JOURNAL) {
        status = ct_builder_journal(team->builder, "live.ctj", round % 2 << 20 | 1, NULL);
    } else if (status == CT_OK && team->where == IN_RING) {
        status = ct_builder_flight_recorder(team->builder, "live.ctj", RING_SIZE, NULL);
    }
    for (uint32_t i = 0; i < WORKERS && status == CT_OK; i++) {
        team->workers[i] = (worker){.crew = team, .tid = i + 1};
        if (pthread_create(&team->workers[i].thread, NULL, work, &team->workers[i]) != 0) {
            return false;
        }
    }
    for (size_t i = 0; i < WORKERS && status == CT_OK; i++) {
        while (team->workers[i].ended <= round * 397 % 1500) {
            nap();
        }
    }
    return status == CT_OK;
}

static void end_crew(crew *team)
{
    team->may_rest = true;
    for (size_t i = 0; i < WORKERS; i++) {
        pthread_join(team->workers[i].thread, NULL);
    }
}

static void note_ended(const crew *team, size_t ended[WORKERS])
{
    for (size_t i = 0; i < WORKERS; i++) {
        ended[i] = team->workers[i].ended;
    }
}

static bool is_text_of_call(ct_string text, uint64_t n)
{
    char expected[32];
    snprintf(expected, sizeof expected, "step %zu", (size_t)n);
    return strcmp(text.data, expected) == 0;
}

/* The calls are in a row under the loop, up to `ended` at least. Only a ring lacks the first. */
static bool has_every_call(const ct_thread *thread, size_t ended, medium where)
{
    ct_node loop;
    if (ct_thread_roots(thread).count != 1 ||
        !ct_thread_find_node(thread, ct_id_at(ct_thread_roots(thread), 0), &loop) ||
        strcmp(loop.name.data, "loop") != 0 || loop.flags != CT_UNFINISHED) {
        return false;
    }
    uint64_t n = 0;
    for (size_t i = 0; i < loop.children.count; i++, n++) {
        ct_node call;
        ct_value text = ct_string_value(ct_str(""));
        ct_thread_find_node(thread, ct_id_at(loop.children, i), &call);
        n = i == 0 && where == IN_RING ? call.start - 1 : n;
        ct_node_find_arg(&call, ct_str("step"), &text);
        bool is_whole = call.flags == 0 && (n % 8 != 0 || is_text_of_call(text.as.string, n));
        bool is_named =
            n % 256 == 0 ? is_text_of_call(call.name, n) : strcmp(call.name.data, "step") == 0;
        if (call.start != n + 1 || !is_named ||
            (!is_whole && (n < ended || i + 1 < loop.children.count))) {
            return false;
        }
    }
    return n >= ended || (where == IN_RING && loop.start >= ended);
}

static bool is_complete(ct_tree *tree, const size_t ended[WORKERS], medium where)
{
    bool is_valid = tree && ct_verify(tree, NULL, NULL) == CT_OK;
    for (uint32_t i = 0; i < WORKERS && is_valid; i++) {
        const ct_thread *thread = ct_tree_find_thread(tree, (ct_thread_key){1, i + 1, 0});
        is_valid = thread ? has_every_call(thread, ended[i], where) : ended[i] == 0;
        if (!is_valid) {
            fprintf(stderr, "medium %d, tid %u: %zu calls had ended; %zu nodes, %zu roots\n",
                    (int)where, (unsigned)i + 1, ended[i],
                    thread ? ct_thread_node_count(thread) : 0,
                    thread ? ct_thread_roots(thread).count : 0);
        }
    }
    ct_tree_free(tree);
    return is_valid;
}

static void finishing_stops_the_threads_and_keeps_every_call_that_had_ended(void **state)
{
    (void)state;
    for (unsigned round = 0; round < round_count(); round++) {
        crew team;
        size_t ended[WORKERS];
        ct_tree *tree = NULL;
        ct_error error;
        assert_true(start_crew(&team, round));
        ct_status status = round % 2 ? ct_builder_finish(team.builder, 0, &tree, &error)
                                     : ct_builder_save(team.builder, 0, "stopped.ct",
                                                       &(ct_save_options){.no_sync = true}, &error);
        end_crew(&team);
        note_ended(&team, ended);
        assert_ok(status, &error);
        assert_true(is_complete(tree ? tree : load_file("stopped.ct"), ended, team.where));
        ct_builder_free(team.builder);
    }
}

static void a_snapshot_has_every_call_that_had_ended_and_disturbs_none(void **state)
{
    (void)state;
    for (unsigned round = 0; round < round_count(); round++) {
        crew team;
        size_t ended[WORKERS];
        ct_error error;
        const char *path = round % 4 == 0 ? "shot.ctz" : "shot.ct";
        assert_true(start_crew(&team, round));
        ct_builder_name_thread(team.builder, MAIN_THREAD, ct_str("first"));
        note_ended(&team, ended);
        ct_status status = ct_builder_snapshot(team.builder, 0, path, NULL, &error);
        end_crew(&team);
        assert_ok(status, &error);
        assert_true(is_complete(load_file(path), ended, team.where));
        note_ended(&team, ended);
        assert_true(is_complete(finish_builder(team.builder), ended, team.where));
    }
}

/* Reads as `cat` does, knowing nothing of blocks. */
static ct_status load_copy(ct_tree **tree, ct_error *error)
{
    static char bytes[16 << 20];
    FILE *file = fopen("live.ctj", "rb");
    size_t size = 0;
    for (size_t got = 1; file && got > 0 && size + 4096 <= sizeof bytes; size += got) {
        got = fread(bytes + size, 1, 4096, file);
        nap();
    }
    if (file) {
        fclose(file);
    }
    return ct_load_memory(bytes, size, NULL, tree, error);
}

/* A ring can be overwritten whole while another program reads it. */
static void a_live_journal_is_never_called_damaged(void **state)
{
    (void)state;
    for (unsigned round = 0; round < round_count(); round++) {
        crew team;
        size_t ended[WORKERS] = {0};
        ct_tree *tree = NULL;
        ct_error error;
        assert_true(start_crew(&team, round * MEDIUM_COUNT + IN_JOURNAL + round / 2 % 3 / 2));
        if (team.where == IN_JOURNAL) {
            note_ended(&team, ended);
        }
        ct_status status =
            round % 4 < 2 ? ct_load("live.ctj", NULL, &tree, &error) : load_copy(&tree, &error);
        end_crew(&team);
        ct_builder_free(team.builder);
        assert_ok(status, &error);
        assert_true(is_complete(tree, ended, team.where));
    }
}

/* ThreadSanitizer would wait a second at each exit. */
/* NOLINTBEGIN(bugprone-reserved-identifier): it chooses the name */
const char *__tsan_default_options(void);
const char *__tsan_default_options(void)
{
    return "atexit_sleep_ms=0";
}
/* NOLINTEND(bugprone-reserved-identifier) */

static crew exiting;

static void save_at_exit(void)
{
    size_t ended[WORKERS];
    note_ended(&exiting, ended);
    ct_tree *tree = NULL;
    ct_builder_save(exiting.builder, 0, "exit.ct", &(ct_save_options){.no_sync = true}, NULL);
    ct_load("exit.ct", NULL, &tree, NULL);
    _exit(is_complete(tree, ended, exiting.where) ? 0 : 1);
}

static bool exit_while_threads_run(void *round)
{
    if (start_crew(&exiting, *(unsigned *)round) && atexit(save_at_exit) == 0) {
        for (size_t i = 0; i < WORKERS; i++) {
            pthread_detach(exiting.workers[i].thread);
        }
        exit(2);
    }
    return false;
}

static void a_program_may_save_at_exit_while_its_threads_run(void **state)
{
    (void)state;
    for (unsigned round = 0; round < round_count(); round++) {
        remove("exit.ct");
        fflush(NULL);
        assert_int_equal(in_child(exit_while_threads_run, &round), 0);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_program_may_save_at_exit_while_its_threads_run),
        cmocka_unit_test(finishing_stops_the_threads_and_keeps_every_call_that_had_ended),
        cmocka_unit_test(a_snapshot_has_every_call_that_had_ended_and_disturbs_none),
        cmocka_unit_test(a_live_journal_is_never_called_damaged),
    };
    return RUN_TESTS(tests);
}
