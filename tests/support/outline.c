/* Reading and writing the outlines that trees.h describes. */
#include "support/trees.h"

#include "core/record/calls.h"
#include "text/escape.h"

#include <inttypes.h>
#include <stdlib.h>

typedef struct outline_reader {
    const char *at;
    ct_builder *builder;
    ct_recorder *recorder;
} outline_reader;

static bool accept_text(outline_reader *reader, const char *text)
{
    bool is_there = strncmp(reader->at, text, strlen(text)) == 0;
    reader->at += is_there ? strlen(text) : 0;
    return is_there;
}

/* Reads up to `end` and steps over it. */
static ct_string read_until(outline_reader *reader, char end)
{
    const char *found = strchr(reader->at, end);
    if (!found) {
        fail_test("the outline has no '%c' in: %s", end, reader->at);
    }
    ct_string text = {reader->at, (size_t)(found - reader->at)};
    reader->at = found + 1;
    return text;
}

static uint64_t read_number(outline_reader *reader)
{
    char *end = NULL;
    uint64_t number = strtoull(reader->at, &end, 10);
    if (end == reader->at) {
        fail_test("the outline has no number at: %s", reader->at);
    }
    reader->at = end;
    return number;
}

static ct_value read_value(outline_reader *reader)
{
    char first = *reader->at;
    if (accept_text(reader, "\"")) {
        return ct_string_value(read_until(reader, '"'));
    }
    if (accept_text(reader, "true") || accept_text(reader, "false")) {
        return ct_bool_value(first == 't');
    }
    if (reader->at[strcspn(reader->at, ".,}")] == '.') {
        char *end = NULL;
        double number = strtod(reader->at, &end);
        reader->at = end;
        return ct_double_value(number);
    }
    uint64_t number = read_number(reader);
    return first == '-' || first == '+' ? ct_i64_value((int64_t)number) : ct_u64_value(number);
}

static void read_thread(outline_reader *reader)
{
    ct_thread_key key = {.pid = (uint32_t)read_number(reader)};
    key.tid = accept_text(reader, ".") ? (uint32_t)read_number(reader) : 0;
    key.host = accept_text(reader, ".") ? (uint32_t)read_number(reader) : 0;
    reader->recorder = ct_builder_recorder(reader->builder, key);
}

/* Opens the call and returns its duration. */
static uint64_t read_call(outline_reader *reader)
{
    ct_name name = ct_intern(reader->recorder, read_until(reader, ':'));
    ct_open_call(reader->recorder, name, 0, read_number(reader));
    uint64_t duration = read_number(reader); /* the plus sign passes as its sign */
    for (bool has_arg = accept_text(reader, "{"); has_arg; has_arg = accept_text(reader, ",")) {
        ct_name key = ct_intern(reader->recorder, read_until(reader, '='));
        ct_add_arg(reader->recorder, key, read_value(reader));
    }
    accept_text(reader, "}");
    return duration;
}

void record_outline(ct_builder *builder, const char *outline)
{
    outline_reader reader = {outline, builder,
                             ct_builder_recorder(builder, (ct_thread_key){1, 1, 0})};
    uint64_t durations[100];
    size_t depth = 0;
    while (*reader.at != '\0') {
        if (accept_text(&reader, "@")) {
            read_thread(&reader);
        } else if (depth > 0 && accept_text(&reader, "]")) {
            ct_close_call(reader.recorder, durations[--depth]);
        } else if (!accept_text(&reader, " ")) {
            uint64_t duration = read_call(&reader);
            if (depth < CT_COUNT_OF(durations) && accept_text(&reader, "[")) {
                durations[depth++] = duration;
            } else {
                ct_close_call(reader.recorder, duration);
            }
        }
    }
    assert_int_equal(depth, 0);
}

typedef struct outline_writer {
    ct_writer out;
    size_t depth;     /* of the latest call that began or ended */
    bool needs_space; /* something stands before the next call on its level */
} outline_writer;

static ct_step write_call(void *context, const ct_node *node, size_t depth)
{
    outline_writer *writer = context;
    ct_writer *out = &writer->out;
    if (depth > writer->depth) {
        ct_write_char(out, '[');
    } else if (writer->needs_space) {
        ct_write_char(out, ' ');
    }
    ct_write_shown(out, node->name);
    ct_write_format(out, ":%" PRIu64 "+%" PRIu64, node->start, node->duration);

    ct_arg arg;
    for (ct_arg_iterator args = ct_node_args(node); ct_next_arg(&args, &arg);) {
        ct_write_char(out, args.remaining + 1 == node->arg_count ? '{' : ',');
        ct_write_shown(out, arg.key);
        ct_write_text(out, arg.value.type == CT_I64 && arg.value.as.i64 >= 0 ? "=+" : "=");
        ct_write_shown_value(out, &arg.value);
    }
    ct_write_text(out, node->arg_count > 0 ? "}" : "");
    writer->depth = depth;
    writer->needs_space = true;
    return CT_CONTINUE;
}

static void end_call(void *context, const ct_node *node, size_t depth)
{
    (void)node;
    outline_writer *writer = context;
    ct_write_text(&writer->out, depth < writer->depth ? "]" : "");
    writer->depth = depth;
}

static void write_thread(outline_writer *writer, const ct_thread *thread, bool is_first)
{
    ct_thread_key key = ct_thread_key_of(thread);
    writer->depth = 1;
    writer->needs_space = !is_first || key.pid != 1 || key.tid != 1 || key.host != 0;
    if (writer->needs_space) {
        ct_write_format(&writer->out, "%s@%" PRIu32 ".%" PRIu32 ".%" PRIu32, is_first ? "" : " ",
                        key.pid, key.tid, key.host);
    }
    assert_ok(ct_walk(thread, &(ct_visitor){write_call, end_call, writer}, NULL), NULL);
}

const char *outline_of(const ct_tree *tree)
{
    ct_heap heap;
    ct_heap_init(&heap, NULL, SIZE_MAX);
    ct_buffer text = {.heap = &heap};
    ct_buffer_sink sink = ct_sink_to_buffer(&text);
    outline_writer writer;
    ct_writer_open(&writer.out, &sink.sink, &heap);
    for (size_t i = 0; i < ct_tree_thread_count(tree); i++) {
        write_thread(&writer, ct_tree_thread(tree, i), i == 0);
    }
    ct_write_char(&writer.out, '\0');
    assert_ok(ct_writer_close(&writer.out, NULL), NULL);
    const char *outline = text_of("%s", (const char *)text.data);
    ct_buffer_free(&text);
    return outline;
}
