#include "core/record/script.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

script start_script(ct_builder *builder, uint32_t tid)
{
    script program = {.random = tid};
    program.recorders[0] = ct_builder_recorder(builder, (ct_thread_key){1, tid, 0});
    program.recorders[1] = ct_builder_recorder(builder, (ct_thread_key){1, tid + 1, 0});
    return program;
}

static ct_value random_value(uint64_t bits)
{
    const ct_value values[] = {ct_u64_value(bits), ct_i64_value(-(int64_t)(bits % 1000)),
                               ct_double_value(0.5), ct_bool_value(bits & 8)};
    return values[bits % CT_COUNT_OF(values)];
}

static void take_rare_step(script *program, ct_recorder *recorder, uint64_t bits)
{
    char text[32];
    snprintf(text, sizeof text, "name %" PRIu64, bits % 500);
    switch (bits >> 12 & 7) {
    case 0:
        ct_recorder_add_metadata(recorder, text,
                                 bits & 16 ? ct_string_value(ct_str(text)) : random_value(bits));
        break;
    case 1:
        ct_mark(recorder, program->names[1], 0, program->time, NULL, 0);
        break;
    case 2:
        program->time += bits % ((uint64_t)1 << 29);
        break;
    default:
        program->names[bits % CT_COUNT_OF(program->names)] = ct_intern(recorder, ct_str(text));
    }
}

void take_step(script *program)
{
    uint64_t choice = next_random(&program->random);
    uint64_t bits = next_random(&program->random);
    ct_recorder *recorder = program->recorders[choice / 16 % 4 == 0];
    ct_name name = program->names[bits % CT_COUNT_OF(program->names)];
    program->time += 1 + bits % 5;
    if (choice % 16 == 0) {
        take_rare_step(program, recorder, bits);
    } else if (choice % 16 < 4 && program->has_just_entered == recorder) {
        ct_add_arg(recorder, name, random_value(bits >> 3));
        program->has_just_entered = NULL;
    } else if (choice % 16 < 9 && ct_depth(recorder) < 20) {
        ct_enter(recorder, name, program->names[bits % 11 == 0], program->time);
        program->has_just_entered = recorder;
    } else if (ct_depth(recorder) > 1) {
        ct_leave(recorder, program->time);
        program->has_just_entered = NULL;
    }
}

void run_script(ct_builder *builder, size_t steps)
{
    script program = start_script(builder, 1);
    for (size_t i = 0; i < steps; i++) {
        take_step(&program);
    }
}

ct_tree *scripted_tree(size_t steps)
{
    ct_builder *builder = new_builder();
    run_script(builder, steps);
    return finish_builder(builder);
}

ct_builder *journaled_builder(const char *path, size_t budget)
{
    ct_builder *builder = new_builder();
    ct_error error;
    remove(path);
    assert_ok(ct_builder_journal(builder, path, budget, &error), &error);
    return builder;
}

void assert_finishes_as(ct_builder *builder, const char *outline)
{
    ct_tree *tree = finish_builder(builder);
    assert_verifies(tree);
    assert_string_equal(outline_of(tree), outline);
    ct_tree_free(tree);
}

void assert_finish_refused(ct_builder *builder, ct_status status, const char *cause)
{
    ct_tree *tree = NULL;
    ct_error error;
    assert_status(ct_builder_finish(builder, 0, &tree, &error), status, &error);
    assert_contains(error.message, cause);
}

int in_child(bool (*work)(void *context), void *context)
{
    pid_t child = fork();
    assert_true(child >= 0);
    if (child == 0) {
        _exit(work(context) ? 0 : 1);
    }
    int ending = 0;
    assert_int_equal(waitpid(child, &ending, 0), child);
    return ending;
}
