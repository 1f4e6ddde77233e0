#include "job/model.h"

#include <inttypes.h>

static uint64_t below(uint64_t *random, uint64_t bound)
{
    return next_random(random) % bound;
}

static void *zeroed(size_t count, size_t size)
{
    return memset(scratch_memory(count * size + 1), 0, count * size);
}

/* ---- Making a job ---------------------------------------------------------------------------- */

static model_call random_call(uint64_t *random, bool has_children)
{
    model_call call = {.name = (unsigned)below(random, NAME_COUNT - 1)};
    uint64_t kind = below(random, 40);
    if (kind < 4 && !has_children) {
        call.flags = CT_MARK;
        call.length = kind < 2 ? below(random, 60) : 1 + below(random, 60);
        call.count = kind < 2 ? 1 + below(random, 5) : 0;
        call.name = call.count > 0 ? NAME_COUNT - 1 : call.name;
    } else {
        call.flags = kind == 4 && below(random, 4) == 0 ? CT_SUMMARY : 0;
        call.bytes = below(random, 1000);
    }
    return call;
}

/* Ends the open calls below `depth`, and returns the innermost that is left. */
static size_t close_calls(model_job *job, size_t open, size_t depth, uint64_t *random,
                          uint64_t *now)
{
    for (; open != NO_CALL && job->calls[open].depth > depth; open = job->calls[open].parent) {
        model_call *call = &job->calls[open];
        *now += call->flags & CT_MARK ? 0 : below(random, 12);
        call->duration = call->flags & CT_MARK ? 0 : *now - call->start;
    }
    return open;
}

static size_t next_depth(uint64_t *random, const model_call *previous)
{
    size_t deepest = previous->depth + !(previous->flags & CT_MARK);
    size_t rise = below(random, 3) == 0 ? 0 : 1 + (size_t)below(random, 2);
    size_t least = below(random, 50) == 0 ? 1 : 2;
    return deepest > rise + least ? deepest - rise : (deepest < least ? deepest : least);
}

model_job random_job(uint64_t *random, size_t count, size_t spine, bool is_tidy)
{
    model_job job = {zeroed(count, sizeof(model_call)), count, is_tidy};
    size_t open = NO_CALL;
    uint64_t now = 1000 + below(random, 100);
    for (size_t i = 0, thread = 0; i < count; i++) {
        size_t depth = i == 0 || i < spine ? i + 1 : next_depth(random, &job.calls[i - 1]);
        bool is_new_thread =
            i > spine && thread < 2 * PROCESS_COUNT - 1 && below(random, count) < 4;
        open = close_calls(&job, open, is_new_thread ? 0 : depth - 1, random, &now);
        thread += is_new_thread;
        now = is_new_thread ? 1000 + below(random, 100) : now + below(random, 4);

        model_call *call = &job.calls[i];
        *call = random_call(random, i < spine);
        call->parent = open;
        call->depth = open == NO_CALL ? 1 : job.calls[open].depth + 1;
        call->process = (uint32_t)thread / 2;
        call->tid = (uint32_t)thread + 1;
        call->start = now;
        open = i;
    }
    close_calls(&job, open, 0, random, &now);
    for (size_t i = 0; i < count && !is_tidy; i++) {
        model_call *call = &job.calls[i];
        call->start = below(random, 10) == 0 ? 900 + below(random, now) : call->start;
        call->duration =
            below(random, 10) == 0 && !call->flags ? below(random, 200) : call->duration;
    }
    return job;
}

/* ---- Making a selection ---------------------------------------------------------------------- */

static uint64_t sometimes(uint64_t *random, uint64_t odds, uint64_t bound)
{
    return below(random, odds) == 0 ? 1 + below(random, bound) : 0;
}

model_selection random_selection(uint64_t *random, const model_job *job)
{
    model_selection asked = {0};
    asked.names = (unsigned)sometimes(random, 3, (1U << NAME_COUNT) - 1);
    asked.excluded = below(random, 5) == 0 ? 1U << below(random, NAME_COUNT) : 0;
    asked.hidden = below(random, 5) == 0 ? 1U << below(random, NAME_COUNT) : 0;
    asked.pid = sometimes(random, 8, 2);
    asked.tid = sometimes(random, 10, 3);
    asked.rank_plus_one = sometimes(random, 10, 2);
    asked.least_bytes = sometimes(random, 5, 900);
    asked.since = sometimes(random, 2, job->count * 2);
    asked.until = sometimes(random, 2, job->count);
    asked.until += asked.until > 0 ? asked.since : 0;
    asked.least_duration = sometimes(random, 5, 30);
    asked.depth = (size_t)sometimes(random, 6, 6);
    asked.keeps_callees = below(random, 3) == 0;
    asked.clips = below(random, 3) == 0;
    asked.outside = (unsigned)sometimes(random, 1, 8) / 2;
    return asked;
}

static ct_text_list list_of(const char *text)
{
    const char **items = scratch_memory(sizeof *items);
    *items = text;
    return (ct_text_list){items, text != NULL};
}

ct_text_list pattern_of(unsigned names)
{
    const char *letters = "";
    for (unsigned name = 0; name < NAME_COUNT; name++) {
        letters = names >> name & 1 ? text_of("%s%c", letters, 'a' + name) : letters;
    }
    return list_of(names != 0 ? text_of("^[%s]$", letters) : NULL);
}

static ct_number_list number_of(uint64_t number, bool is_given)
{
    uint64_t *items = scratch_memory(sizeof *items);
    *items = number;
    return (ct_number_list){items, is_given};
}

static const char *text_with(const char *before, uint64_t number, const char *after)
{
    return number > 0 ? text_of("%s%" PRIu64 "%s", before, number, after) : NULL;
}

ct_selection selection_of(const model_selection *asked)
{
    return (ct_selection){
        .pids = number_of(asked->pid, asked->pid > 0),
        .tids = number_of(asked->tid, asked->tid > 0),
        .ranks = number_of(asked->rank_plus_one - 1, asked->rank_plus_one > 0),
        .names = pattern_of(asked->names),
        .conditions = list_of(text_with("ct.bytes>=", asked->least_bytes, "")),
        .excluded_names = pattern_of(asked->excluded),
        .hidden_names = pattern_of(asked->hidden),
        .since = text_with("", asked->since, "us"),
        .until = text_with("", asked->until, ""),
        .least_duration = text_with("", asked->least_duration, "us"),
        .depth = asked->depth,
        .keeps_callees = asked->keeps_callees,
        .clips = asked->clips,
    };
}

/* ---- Answering ------------------------------------------------------------------------------- */

typedef struct fate {
    bool is_dropped; /* with its callees */
    bool is_beneath_dropped;
    bool is_wanted;
    bool is_outside;
    bool is_hidden;
    bool is_folded; /* its callees take its place */
    bool is_selected;
    bool encloses;
    unsigned names_above; /* of the selected calls that it is inside, itself included */
    uint64_t path;
    uint64_t start; /* this and the next are clipped, and of a span too */
    uint64_t end;
    uint64_t duration;
    uint64_t bytes;
    uint64_t aggregated_time;
    uint64_t callees_time;
    uint64_t selected_beneath;
} fate;

typedef struct window {
    uint64_t since;
    uint64_t until;
    uint64_t first_start;
} window;

static window window_of(const model_job *job, const model_selection *asked)
{
    uint64_t first = UINT64_MAX;
    for (size_t i = 0; i < job->count; i++) {
        const model_call *call = &job->calls[i];
        first = !call->flags && call->start < first ? call->start : first;
    }
    first = first == UINT64_MAX ? 0 : first;
    return (window){asked->since ? first + asked->since : 0,
                    asked->until ? first + asked->until : UINT64_MAX, first};
}

static uint64_t clamped(window times, uint64_t time)
{
    return time < times.since ? times.since : (time > times.until ? times.until : time);
}

uint64_t path_key(uint64_t caller, unsigned name)
{
    uint64_t state = caller + name;
    return next_random(&state);
}

static void cut_to_window(fate *own, const model_call *call, window times)
{
    uint64_t from = clamped(times, call->start);
    uint64_t to = clamped(times, call->start + call->duration);
    own->start = from;
    own->end = clamped(times, own->end);
    own->duration = to - from;
    own->aggregated_time = own->is_outside ? 0 : own->aggregated_time;
    if (own->duration < call->duration) {
        own->bytes = from == to ? 0
                                : call->bytes * (to - call->start) / call->duration -
                                      call->bytes * (from - call->start) / call->duration;
    }
}

static uint64_t weighted_ticks(uint64_t start, uint64_t duration, uint64_t every)
{
    uint64_t sum = 0;
    for (uint64_t tick = start; tick < start + duration; tick++) {
        sum += tick / every + 1;
    }
    return sum;
}

static fate fate_of(const model_call *call, const fate *caller, const model_selection *asked,
                    window times)
{
    unsigned name = 1U << call->name;
    bool is_in_process = (!asked->pid || asked->pid == call->process + 1) &&
                         (!asked->tid || asked->tid == call->tid) &&
                         (!asked->rank_plus_one || asked->rank_plus_one == call->process + 1);
    uint64_t end = call->start + (call->count > 0 ? 0 : call->duration + call->length);
    fate own = {
        .is_dropped = (asked->excluded & name) || (asked->depth && call->depth > asked->depth),
        .is_beneath_dropped = caller->is_dropped || caller->is_beneath_dropped || !is_in_process,
        .is_wanted =
            (caller->is_wanted && asked->keeps_callees) ||
            ((!asked->names || (asked->names & name)) && call->bytes >= asked->least_bytes),
        .is_outside =
            (end <= times.since && call->start < times.since) || call->start >= times.until,
        .is_hidden = asked->hidden & name,
        .start = call->start,
        .end = end,
        .duration = call->duration,
        .bytes = call->bytes,
        .aggregated_time = call->count > 0 ? call->length : 0,
    };
    uint64_t each = call->count > 0 ? call->length / call->count : end - call->start;
    own.is_folded = !own.is_outside && (own.is_hidden || each < asked->least_duration);
    own.is_selected = !own.is_dropped && !own.is_beneath_dropped && !own.is_outside &&
                      !own.is_folded && own.is_wanted;
    bool is_on_path = !own.is_folded && (!call->flags || call->count > 0);
    own.path = is_on_path ? path_key(caller->path, call->name) : caller->path;
    own.names_above = caller->names_above | (own.is_selected && is_on_path ? name : 0);
    if (asked->clips) {
        cut_to_window(&own, call, times);
    }
    if (asked->every) {
        uint64_t start = asked->clips ? clamped(times, call->start) : call->start;
        own.duration = weighted_ticks(start - times.first_start, own.duration, asked->every);
    }
    return own;
}

/* What a call takes from the self time of its caller. */
static uint64_t time_taken(const model_call *call, const fate *own)
{
    if (own->is_dropped && !own->is_outside) {
        return 0;
    }
    uint64_t callees = own->is_dropped ? 0 : own->callees_time;
    if (own->is_folded) {
        return callees;
    }
    return call->flags ? callees + own->aggregated_time : own->duration;
}

static model_row row_of(const model_call *call, const fate *own)
{
    if (own->is_selected && call->count > 0) {
        return (model_row){call->count, call->length, call->length, 0};
    }
    if (!own->is_selected || call->flags) {
        return (model_row){.total = own->selected_beneath};
    }
    uint64_t self = own->duration > own->callees_time ? own->duration - own->callees_time : 0;
    return (model_row){1, own->duration, self, own->bytes};
}

void add_row(model_row *sum, model_row row, uint64_t factor)
{
    sum->calls += row.calls * factor;
    sum->total += row.total * factor;
    sum->self += row.self * factor;
    sum->bytes += row.bytes * factor;
}

static void count_call(model_answer *answer, const model_call *call, const fate *own, fate *caller)
{
    model_row row = row_of(call, own);
    caller->callees_time += time_taken(call, own);
    caller->selected_beneath += row.total;
    caller->encloses |= own->is_selected || own->encloses;
    answer->kept_nodes += own->is_selected || (own->encloses && !own->is_folded);
    if (own->path != caller->path) {
        add_row(&answer->paths, row, own->path);
    }
    if (own->is_selected && call->flags == CT_MARK && call->count == 0) {
        add_row(&answer->spans[call->name], (model_row){1, .total = own->end - own->start}, 1);
    }
    if (own->is_selected && !call->flags && call->duration > answer->longest[call->name]) {
        answer->longest[call->name] = call->duration;
    }
    if (row.calls > 0) {
        row.total = caller->names_above >> call->name & 1 ? 0 : row.total;
        add_row(&answer->flat[call->name], row, 1);
    }
}

static void mark_ticks(uint8_t *ticks, uint64_t start, uint64_t end, unsigned bit)
{
    for (uint64_t tick = start; tick < end; tick++) {
        ticks[tick] |= (uint8_t)(1U << bit);
    }
}

/* Each tick of the rank's clock has a bit for each name that runs, and one for the outside calls.
 */
static void count_busy(model_answer *answer, const model_job *job, const fate *fates,
                       unsigned outside, uint32_t rank)
{
    size_t tick_count = 0;
    for (size_t i = 0; i < job->count; i++) {
        tick_count = fates[i].end > tick_count ? (size_t)fates[i].end : tick_count;
    }
    uint8_t *ticks = zeroed(tick_count, 1);
    for (size_t i = 0; i < job->count; i++) {
        const model_call *call = &job->calls[i];
        bool counts = call->process == rank && !call->flags;
        if (counts && fates[i].is_selected) {
            mark_ticks(ticks, fates[i].start, fates[i].end, call->name);
        }
        if (counts && (outside >> call->name & 1)) {
            uint64_t end = call->start + call->duration;
            mark_ticks(ticks, call->start, end < tick_count ? end : tick_count, NAME_COUNT);
        }
    }
    for (size_t tick = 0; tick < tick_count; tick++) {
        unsigned running = ticks[tick] >> NAME_COUNT ? 0 : ticks[tick];
        for (unsigned name = 0; name < NAME_COUNT; name++) {
            answer->busy[name] += running >> name & 1;
        }
        answer->rank_busy[rank] += running != 0;
    }
}

model_answer answer_of(const model_job *job, const model_selection *asked)
{
    window times = window_of(job, asked);
    fate *fates = zeroed(job->count, sizeof *fates);
    fate nobody = {0};
    for (size_t i = 0; i < job->count; i++) {
        size_t parent = job->calls[i].parent;
        fates[i] =
            fate_of(&job->calls[i], parent == NO_CALL ? &nobody : &fates[parent], asked, times);
    }
    model_answer answer = {0};
    for (size_t i = job->count; i-- > 0;) {
        size_t parent = job->calls[i].parent;
        count_call(&answer, &job->calls[i], &fates[i],
                   parent == NO_CALL ? &nobody : &fates[parent]);
    }
    for (uint32_t rank = 0; asked->has_busy && rank < PROCESS_COUNT; rank++) {
        count_busy(&answer, job, fates, asked->outside, rank);
    }
    return answer;
}
