/* The reader of a journal. Opening it scans the whole file, which gives the strings and the
 * threads. A thread's events are replayed again whenever its calls are read or written.
 *
 * A replay gives a call where it ends, but a batch needs the call where it begins. So the scan cuts
 * each thread into *segments* of some blocks, which make one batch each, and notes each segment's
 * *outline*. That is the few calls that begin in the segment and are still open at its end, and
 * entries of *skipped time*: leaves that each add up the other callees that an open call has in the
 * segment.
 *
 *     calls:      main [ a  b  loop [ c  d  |  e  f ]  g ]
 *     outlines:   main, a+b, loop, c+d      |  e+f, g
 *
 * A segment's batch is the calls that begin and end in it, which a replay gives, and the calls of
 * its outline. A segment outside the window of time is not replayed: its outline is its batch.
 *
 * Terms:
 *   - A *journal* is the log of events that a program writes while it records. To *replay* it is
 *     to turn those events into calls.
 *   - A *batch* is an array of one thread's calls, callers before callees. A *source* gives
 *     batches to a *sink*.
 *   - A *reading* is one request to a source: which threads, which args, and which window of
 *     time.
 *   - A *piece* is some threads of one tree, which are read together.
 *   - A tree's *head* is all but its nodes: the strings, the metadata and the list of threads.
 *   - A *mark* is a node that is no call, such as an instant. A *summary* is a call that repeats
 *     time that is counted elsewhere.
 *   - An *aggregated record* is a mark that stands for many short calls.
 *   - A *scope* holds the memory and the first failure of some work. Closing it frees that
 *     memory.
 *   - A journal's *block* is a run of one thread's events.
 *   - Skipped time keeps the callees that are not read from counting as their caller's own time. */
#include "core/store/journal.h"

#include "core/base/sum.h"
#include "core/store/packed/layout.h"
#include "query/sources/reader.h"

enum {
    PIECE_BYTES_A_CALL = 256 /* a segment has at least one call for so many bytes of a piece */
};

typedef struct outlined_call {
    uint64_t start;
    uint64_t duration; /* for a call that never ended, up to the end of time */
    const uint8_t *args;
    uint32_t id; /* 0 for skipped time */
    uint32_t name;
    uint32_t category;
    uint32_t depth;
} outlined_call;

typedef struct segment {
    ct_replay_position end; /* `has_ended` in a thread's last segment */
    size_t outline_end;     /* its outline begins where that of the segment before ends */
    uint64_t least_time;    /* its calls lie between these, but for those of the outline */
    uint64_t most_time;
} segment;

typedef struct journal_reader {
    ct_reader reader;
    ct_open_journal journal;
    ct_tree *head;
    uint64_t stored_size;
    ct_first_start start;

    ct_scope scope; /* of all below */
    CT_ARRAY(segment) segments;
    CT_ARRAY(size_t) first_segments; /* of each thread */
    CT_ARRAY(outlined_call) outlines;
    ct_arena args;
} journal_reader;

/* ---- Outlining, during the scan -------------------------------------------------------------- */

/* Watches the scan. It ends a segment after a block, once the segment has `batch_size` calls. */
typedef struct outliner {
    ct_scan_observer observer;
    journal_reader *reader;
    size_t batch_size;
    ct_replay_position begin;  /* of the current segment; zeroed for a thread's first */
    segment current;           /* its times so far cover only marks and summaries */
    CT_ARRAY(size_t) spanning; /* where the outline has the calls that began in earlier segments */
    bool is_start_unknown;
} outliner;

/* Adds an entry for the time of the callees that `caller` has had in the current segment. Depth 0
 * stands for the thread itself, whose roots need no such entry. */
static void add_skipped_time(outliner *work, const ct_replayed_call *caller, size_t depth)
{
    outlined_call sum = {ct_u64_max(caller->start, work->begin.latest_time), caller->callee_time,
                         ct_no_args, .depth = (uint32_t)depth + 1};
    if (depth > 0 && sum.duration > 0) {
        (void)CT_APPEND(&work->reader->scope.heap, &work->reader->outlines, sum);
    }
}

/* Widens the segment's times for a mark or a summary. A mark may start before its segment, or have
 * a length that reaches past it. Some nodes also take a time from their caller that is not their
 * duration: a summary, an aggregated record, and a mark with callees. Skipped time cannot stand for
 * those, so their segment claims all times and is never skipped. */
static void cover_flagged_call(outliner *work, const ct_replay *replay, const ct_closed_call *call,
                               uint64_t flags)
{
    bool has_callees = replay->at.node_count > call->id;
    bool claims_all = (flags & CT_SUMMARY) || has_callees;
    uint64_t length = 0;
    ct_raw_args args = ct_raw_args_at(call->args);
    for (ct_raw_arg arg; ct_next_raw_arg(&args, &arg);) {
        ct_key_kind kind =
            ct_kind_of_key(ct_string_table_get(&replay->playback->builder->strings, arg.key));
        claims_all |= kind == CT_COUNT_KEY;
        length = kind == CT_LENGTH_KEY ? ct_u64_max(length, arg.bits) : length;
    }
    segment *current = &work->current;
    current->least_time = claims_all ? 0 : ct_u64_min(current->least_time, call->start);
    current->most_time = ct_u64_max(
        current->most_time, claims_all ? UINT64_MAX : ct_saturating_add(call->start, length));
    /* The thread's first node is no real call, so its start cannot be taken for that of the
     * recording. */
    work->is_start_unknown |= call->id == replay->first_call.id;
}

/* The scan calls this for each call that ends. If the call began in an earlier segment, its entry
 * in that segment's outline now gets its times and its args. */
static ct_status outline_call(ct_scan_observer *observer, ct_replay *replay,
                              const ct_replayed_call *ended, const ct_closed_call *call,
                              ct_error *error)
{
    outliner *work = (outliner *)observer;
    journal_reader *self = work->reader;
    if (ended->flags & (CT_MARK | CT_SUMMARY)) {
        cover_flagged_call(work, replay, call, ended->flags);
    }
    if (call->level < work->spanning.count) {
        add_skipped_time(work, ended, call->level + 1);
        CT_LAST(&replay->open)->callee_time -= call->duration; /* the outline has the call itself */
        ct_string args = {(const char *)call->args, call->args_size};
        outlined_call *kept = &self->outlines.items[work->spanning.items[--work->spanning.count]];
        kept->duration = call->duration;
        kept->start = call->start;
        if (args.size > CT_COUNT_SIZE) {
            kept->args = (const uint8_t *)ct_arena_copy(&self->args, args).data;
        }
    }
    return ct_scope_status(&self->scope, error);
}

/* The open calls that began in this segment join its outline. They get their durations and their
 * args when they end. */
static void outline_open_calls(outliner *work, ct_replay *replay)
{
    journal_reader *self = work->reader;
    size_t first = work->spanning.count;
    for (size_t depth = first; depth < replay->open.count; depth++) {
        ct_replayed_call *call = &replay->open.items[depth];
        outlined_call kept = {.args = ct_no_args,
                              .id = call->id,
                              .name = call->name,
                              .category = call->category,
                              .depth = (uint32_t)depth};
        if (depth > first && CT_APPEND(&self->scope.heap, &self->outlines, kept)) {
            (void)CT_APPEND(&self->scope.heap, &work->spanning, self->outlines.count - 1);
        }
        add_skipped_time(work, call, depth);
        /* The replay adds each callee's duration to this field. Clearing it makes it count only the
         * next segment's callees. */
        call->callee_time = 0;
    }
}

/* The scan calls this after each block. It ends the segment if that has enough calls, or if the
 * thread has ended. */
static ct_status end_segment(ct_scan_observer *observer, ct_replay *replay, ct_error *error)
{
    outliner *work = (outliner *)observer;
    journal_reader *self = work->reader;
    const ct_replay_position *at = &replay->at;
    if (at->node_count - work->begin.node_count < (at->has_ended ? 0 : work->batch_size) ||
        at->node_count == 0) {
        return CT_OK;
    }
    if (work->begin.node_count == 0) {
        (void)CT_APPEND(&self->scope.heap, &self->first_segments, self->segments.count);
    }
    outline_open_calls(work, replay);
    segment ended = {*at, self->outlines.count,
                     ct_u64_min(work->current.least_time, work->begin.latest_time),
                     ct_u64_max(work->current.most_time, at->latest_time)};
    (void)CT_APPEND(&self->scope.heap, &self->segments, ended);
    work->begin = at->has_ended ? (ct_replay_position){0} : *at;
    work->current = (segment){.least_time = UINT64_MAX};

    /* With this, a window needs no reading of every call to find where the recording starts. */
    if (replay->first_call.id != 0) {
        ct_join_first_start(&self->start,
                            (ct_first_start){replay->first_call.start, CT_START_OF_CALL});
    }
    return ct_scope_status(&self->scope, error);
}

/* ---- Reading --------------------------------------------------------------------------------- */

typedef struct batch_maker {
    ct_call_sink sink; /* takes the calls of a replay */
    ct_scope scope;
    journal_reader *reader;
    ct_replay replay;
    ct_batch batch;
    uint32_t earlier_id; /* the calls up to this one began in earlier segments */
    CT_ARRAY(ct_call) calls;
    ct_arena args;
    bool has_sink_failed;
} batch_maker;

/* Ids count the calls in the order in which they began, so they give each its place. */
static ct_status place_calls(ct_call_sink *sink, const ct_closed_call *calls, size_t count,
                             ct_error *error)
{
    batch_maker *work = (batch_maker *)sink;
    for (const ct_closed_call *closed = calls; closed < calls + count; closed++) {
        uint64_t place = closed->id - work->earlier_id - 1;
        /* For a call that began in an earlier segment the subtraction wraps round, so it is left
         * out. */
        if (place >= work->batch.count) {
            continue;
        }
        ct_call *call = &work->calls.items[place];
        *call = (ct_call){closed->start,
                          closed->duration,
                          .id = closed->id,
                          .args = ct_no_args,
                          .name = closed->name,
                          .category = closed->category,
                          .depth = closed->level + 1};
        if (closed->args_size > CT_COUNT_SIZE) {
            uint8_t *args = ct_arena_allocate(&work->args, closed->args_size);
            if (!args) {
                return ct_heap_fail(&work->scope.heap, error);
            }
            call->args = memcpy(args, closed->args, closed->args_size);
            call->flags = ct_flags_among(work->reader->head, args, &call->has_known_args);
        }
    }
    return CT_OK;
}

/* Calls that never ended do so at `end_time`. */
static ct_call call_of_outline(const ct_tree *head, const outlined_call *kept, uint64_t end_time)
{
    ct_call call = {kept->start,
                    ct_u64_min(kept->duration, end_time - kept->start),
                    .id = kept->id != 0 ? kept->id : CT_FIRST_SKIPPED_TIME,
                    .args = kept->args,
                    .name = kept->name,
                    .category = kept->category,
                    .depth = kept->depth};
    call.flags = ct_flags_among(head, call.args, &call.has_known_args);
    return call;
}

/* Fills the batch of the segment `own`; own[-1] is the segment before it. A skipped segment's batch
 * is its outline. Otherwise the segment is replayed, and the outline supplies only the calls that
 * end in later segments. */
static bool make_batch(batch_maker *work, ct_recorder *thread, const segment *own, bool is_skipped)
{
    const journal_reader *self = work->reader;
    const ct_replay_position *begin = work->batch.is_first ? NULL : &own[-1].end;
    size_t first = own > self->segments.items ? own[-1].outline_end : 0;
    work->earlier_id = begin ? begin->node_count : 0;
    work->batch.count =
        is_skipped ? own->outline_end - first : own->end.node_count - work->earlier_id;
    ct_arena_reset(&work->args);
    if (!CT_RESERVE(&work->scope.heap, &work->calls, work->batch.count + 1) ||
        !(is_skipped || ct_replay_between(&work->replay, thread, begin, &own->end))) {
        return false;
    }
    uint64_t end_time = ct_recorder_end_time(thread, self->journal.work.end_time);
    for (size_t i = first; i < own->outline_end; i++) {
        const outlined_call *kept = &self->outlines.items[i];
        if (is_skipped || kept->id != 0) {
            size_t place = is_skipped ? i - first : kept->id - work->earlier_id - 1;
            work->calls.items[place] = call_of_outline(self->head, kept, end_time);
        }
    }
    work->batch.calls = work->calls.items;
    return true;
}

static bool read_thread(batch_maker *work, size_t position, const ct_reading *reading,
                        ct_batch_sink *sink)
{
    const journal_reader *self = work->reader;
    ct_recorder *thread = self->journal.work.threads.items[position];
    const segment *own = &self->segments.items[self->first_segments.items[position]];
    for (; !work->batch.is_last; own++) {
        if (!make_batch(work, thread, own,
                        !ct_reads_times(reading, own->least_time, own->most_time))) {
            return false;
        }
        work->batch.is_last = own->end.has_ended;
        if (!ct_scope_check(&work->scope, sink->take(sink, &work->batch, &work->scope.error))) {
            work->has_sink_failed = true;
            return false;
        }
        work->batch.is_first = false;
    }
    return true;
}

static ct_status read_threads(ct_thread_source *source, const ct_reading *reading,
                              ct_batch_sink *sink, ct_error *error)
{
    ct_piece *piece = (ct_piece *)source;
    journal_reader *self = (journal_reader *)piece->part->reader;
    batch_maker work = {.sink.take_calls = place_calls,
                        .reader = self,
                        .replay = {&work.scope, &self->journal.work.playback, .sink = &work.sink},
                        .args.heap = &work.scope.heap};
    ct_scope_open(&work.scope, &piece->heap);
    bool is_ok = true;
    for (size_t i = reading->first; i < reading->end && is_ok; i++) {
        work.batch = (ct_batch){&piece->tree->threads[i], .is_first = true};
        is_ok = !ct_reads_thread(reading, i) ||
                read_thread(&work, piece->range.first + i, reading, sink);
    }
    ct_status status = ct_scope_close(&work.scope, error);
    return work.has_sink_failed ? status : ct_error_name_path(error, status, self->reader.path);
}

/* ---- The reader ------------------------------------------------------------------------------ */

static ct_status write_threads(ct_thread_source *source, size_t first, size_t end, ct_sink *sink,
                               ct_error *error)
{
    ct_piece *piece = (ct_piece *)source;
    journal_reader *self = (journal_reader *)piece->part->reader;
    ct_journal_threads asked = {piece->range.first + first, piece->range.first + end,
                                piece->options.beside, ct_heap_room(&piece->heap), &piece->heap};
    return ct_finisher_write_threads(&self->journal.work, asked, sink, error);
}

/* Loading reads nothing, since each reading replays the events anew. */
static ct_status load(ct_piece *piece, ct_error *error)
{
    (void)error;
    piece->source.read = read_threads;
    piece->source.write = write_threads;
    piece->has_valid_links = true;
    return CT_OK;
}

static ct_status open_part(ct_reader *reader, size_t number, ct_part *part, ct_error *error)
{
    (void)number;
    const journal_reader *self = (const journal_reader *)reader;
    part->head = self->head;
    part->start = self->start;
    return ct_divide_part(part, self->stored_size, error);
}

static void close_reader(ct_reader *reader)
{
    journal_reader *self = (journal_reader *)reader;
    ct_tree_free(self->head);
    ct_scope_close(&self->scope, NULL);
    ct_end_journal(&self->journal, CT_OK, NULL);
}

static ct_status scan_journal(journal_reader *self, const ct_input *input,
                              const ct_load_options *options, ct_error *error)
{
    outliner work = {{outline_call, end_segment},
                     self,
                     self->reader.piece_size / PIECE_BYTES_A_CALL + 1,
                     .current.least_time = UINT64_MAX};
    ct_scope_open(&self->scope, &self->reader.heap);
    self->args.heap = &self->scope.heap;
    ct_status status = ct_begin_journal(&self->journal, input, &work.observer, options, error);
    self->start = work.is_start_unknown ? (ct_first_start){0} : self->start;
    return status == CT_OK
               ? ct_tree_new(options->allocator, options->max_memory, &self->head, error)
               : status;
}

ct_status ct_open_journal_reader(const ct_input *input, const ct_load_options *options,
                                 size_t piece_size, ct_reader **reader, ct_error *error)
{
    ct_status status = ct_new_reader(sizeof(journal_reader), options, reader, error);
    if (status != CT_OK) {
        return status;
    }
    journal_reader *self = (journal_reader *)*reader;
    self->reader.piece_size = piece_size;
    self->reader.part_count = 1;
    self->reader.open_part = open_part;
    self->reader.load = load;
    self->reader.close = close_reader;
    self->stored_size = input->descriptor >= 0 ? input->size : 0;
    status = scan_journal(self, input, options, error);
    const ct_finisher *finisher = &self->journal.work;
    if (status == CT_OK) {
        ct_range bytes = {finisher->head.data, finisher->head.size};
        status = ct_tree_parse_head(self->head, bytes, error);
    }
    for (size_t i = 0; status == CT_OK && i < self->head->thread_count; i++) {
        self->head->threads[i].key = finisher->threads.items[i]->key;
        self->head->threads[i].node_count = finisher->threads.items[i]->node_count;
    }
    return status;
}
