/* Makes a directory count each thing once. Its files may be copies, links, conversions, merges or
 * selections of each other, or snapshots of one process. docs/ lists what becomes of each.
 *
 * Files are compared by their threads' fingerprints (fingerprints.c). Two threads can repeat each
 * other only if they have one pid and tid, and do not differ in host, rank or process identity.
 * Most directories have no such pair, and are settled by what the files' heads say. For a pair that
 * is left, relate() decides from the calls whether the first thread lies WITHIN the second, is
 * APART from it, or whether that is UNSURE. Then, with the least valuable input first:
 *
 *   1. An input is dropped if each of its threads lies within a thread of an input that is left.
 *   2. If a thread of an input that is left may still repeat another, the directory is refused.
 *
 * A *fingerprint* (job.h) holds hashes of a thread's ids and calls. Its `depth` says how much was
 * read for it: only the file's *head* (its metadata and list of threads), the calls too, or their
 * args too. A *trace* has a node for each call, at its real time, and a *profile* has one for each
 * call path. A *selection* is the calls that options such as --name keep. A *snapshot* is a trace
 * that was saved while its process went on. A thread's *twin* is a thread of another input that
 * has, or may have, its calls. */
#include "core/base/sort.h"
#include "job/job.h"

enum {
    SECOND = 1000000000 /* a clock that shows more was hardly set to 0 for the run */
};

/* ---- Which threads to compare ---------------------------------------------------------------- */

static int compare_numbers(uint64_t a, uint64_t b)
{
    return (a > b) - (a < b);
}

static int compare_fingerprints(const void *a, const void *b)
{
    const ct_fingerprint *first = a;
    const ct_fingerprint *second = b;
    int order = compare_numbers(first->ids, second->ids);
    order = order ? order : compare_numbers(first->is_profile, second->is_profile);
    order = order ? order : compare_numbers(first->calls, second->calls);
    return order ? order : compare_numbers(first->input, second->input);
}

/* Thousands of files may share a pid, as profiles without one do. So a thread is compared with all
 * that share its ids only if it may be partial, and else only with those that have equal calls. */
static bool is_worth_comparing(const ct_fingerprint *thread, const ct_fingerprint *other)
{
    return thread->ids == other->ids && (thread->may_be_partial || thread->calls == other->calls);
}

/* The threads to compare with the one at `index` lie together: this finds the first of them. */
static size_t first_to_compare(const ct_fingerprints *all, size_t index)
{
    size_t first = index;
    while (first > 0 && is_worth_comparing(&all->items[index], &all->items[first - 1])) {
        first--;
    }
    return first;
}

/* 0 means that a file does not say. */
static bool may_be_equal(uint64_t a, uint64_t b)
{
    return a == b || a == 0 || b == 0;
}

/* In calltree's own files, host 0 is a host like any other. */
static bool may_be_one_thread(const ct_fingerprint *a, const ct_fingerprint *b)
{
    bool is_same_host =
        a->is_own_format && b->is_own_format ? a->host == b->host : may_be_equal(a->host, b->host);
    if (a->host_name != 0 || b->host_name != 0) {
        is_same_host = may_be_equal(a->host_name, b->host_name);
    }
    return a->input != b->input && is_same_host && may_be_equal(a->rank, b->rank) &&
           may_be_equal(a->identity, b->identity);
}

/* It also leaves the fingerprints sorted, as ct_find_duplicates() needs them. */
bool ct_find_doubts(ct_pass *pass, bool *is_in_doubt)
{
    ct_fingerprints *all = &pass->spool.fingerprints;
    if (!ct_sort_items(all->items, all->count, sizeof *all->items, compare_fingerprints,
                       &pass->job->scope.heap)) {
        return false;
    }
    bool has_doubts = false;
    for (size_t i = 0, first_of_ids = 0; i < all->count; i++) {
        ct_fingerprint *thread = &all->items[i];
        first_of_ids = thread->ids == all->items[first_of_ids].ids ? first_of_ids : i;

        /* A thread may repeat another although their `calls` differ: if its calls were not read,
         * if it may be a selection or a snapshot, or if it may be a profile that was made of a
         * trace. Traces sort before profiles, so the first thread with these ids is a trace if
         * any is. */
        thread->may_be_partial = thread->depth == CT_READ_HEAD || thread->selection != 0 ||
                                 thread->unfinished > 0 || thread->is_own_format ||
                                 thread->is_profile != all->items[first_of_ids].is_profile;
        for (size_t k = first_to_compare(all, i);
             k < all->count && is_worth_comparing(thread, &all->items[k]); k++) {
            const ct_fingerprint *other = &all->items[k];
            if ((thread->depth == CT_READ_HEAD || thread->calls == other->calls) &&
                may_be_one_thread(thread, other)) {
                is_in_doubt[thread->input] = thread->depth != CT_READ_ARGS;
                is_in_doubt[other->input] = other->depth != CT_READ_ARGS;
                has_doubts |= is_in_doubt[thread->input] || is_in_doubt[other->input];
            }
        }
    }
    return has_doubts;
}

/* ---- Two threads ----------------------------------------------------------------------------- */

/* Where the calls of a thread `a` stand to those of a thread `b` that may be the same. */
typedef enum relation {
    APART,
    WITHIN,
    UNSURE
} relation;

typedef struct compared_input {
    const char *path;
    bool is_output;
    CT_ARRAY(size_t) threads;     /* the positions of its fingerprints */
    const ct_fingerprint *sample; /* any of those, or NULL */
    size_t twin;                  /* an input that has some of its calls */
} compared_input;

typedef struct comparison {
    ct_scope scope;
    const ct_fingerprints *all;
    compared_input *inputs;
    size_t input_count;
    bool *is_duplicate;
    CT_ARRAY(ct_sort_entry) order; /* the inputs that have threads, the least valuable first */
    size_t *matched_by; /* for each fingerprint: the latest input that has matched it, plus one */
} comparison;

/* Whether two paths differ, but only in their numbers, as "rank0/cpu.folded" and
 * "rank12/cpu.folded" do. */
static bool differ_only_in_numbers(const char *a, const char *b)
{
    const bool differ = strcmp(a, b) != 0;
    while (*a != '\0' && (*a == *b || (ct_is_digit(*a) && ct_is_digit(*b)))) {
        bool is_number = ct_is_digit(*a);
        a += is_number ? strspn(a, CT_DIGITS) : 1;
        b += is_number ? strspn(b, CT_DIGITS) : 1;
    }
    return differ && *a == *b;
}

/* Two ranks may well have equal profiles, so the files must tell whether one is a copy. */
static relation relate_equal_profiles(const compared_input *a, const compared_input *b)
{
    if (differ_only_in_numbers(a->path, b->path)) {
        return APART;
    }
    bool is_copy = a->sample->format != b->sample->format || a->threads.count != b->threads.count ||
                   a->is_output ||
                   ct_string_equal(ct_path_without_gz(a->path), ct_path_without_gz(b->path)) ||
                   ct_paths_are_one_file(a->path, b->path);
    return is_copy ? WITHIN : UNSURE;
}

/* The calls are equal. A conversion may have left the args out, and one to another tool's format
 * may have changed them. */
static relation relate_equals(const comparison *work, const ct_fingerprint *a,
                              const ct_fingerprint *b)
{
    bool has_other_args = a->args != 0 && a->args != b->args;
    if (has_other_args && a->source == b->source) {
        return APART;
    }
    if (a->is_profile) {
        return relate_equal_profiles(&work->inputs[a->input], &work->inputs[b->input]);
    }
    if (has_other_args) {
        return b->args == 0 ? APART : UNSURE;
    }
    return WITHIN;
}

/* Two traces are apart if their times do not overlap. A profile has no times to tell by. */
static relation relate_by_overlap(const ct_fingerprint *a, const ct_fingerprint *b)
{
    return a->is_profile || b->is_profile || (a->first < b->last && b->first < a->last) ? UNSURE
                                                                                        : APART;
}

static bool lies_inside(const ct_fingerprint *a, const ct_fingerprint *b)
{
    return b->first <= a->first && a->last <= b->last;
}

/* The file of `a` says that it is a selection, and that of `b` is none or a different one. `a`
 * counts as selected from `b` if `b` is whole and could be its source. For a trace, `b` must be a
 * trace whose time covers it. For a profile, `b` must be a trace, or the two must share real ids.
 */
static relation relate_selection(const ct_fingerprint *a, const ct_fingerprint *b)
{
    bool may_be_source =
        a->is_profile ? a->ids != 0 || !b->is_profile : !b->is_profile && lies_inside(a, b);
    return may_be_source && b->selection == 0 ? WITHIN : relate_by_overlap(a, b);
}

/* Two traces whose calls differ. */
static relation relate_traces(const ct_fingerprint *a, const ct_fingerprint *b)
{
    /* An earlier snapshot of a thread begins as the later one does, and has finished fewer calls.
     */
    int progress = compare_numbers(a->count - a->unfinished, b->count - b->unfinished);
    bool is_earlier =
        a->opening == b->opening && (progress != 0 ? progress < 0 : a->last <= b->last);
    if (a->identity != 0 && b->identity != 0) { /* they are known to be one process */
        return is_earlier && (a->unfinished > 0 || a->first > SECOND) ? WITHIN
                                                                      : relate_by_overlap(a, b);
    }

    /* Without identities, these signs can only raise a doubt. The second is of a copy in a
     * coarser unit, whose first and last times were rounded down by less than one step of its
     * clock. */
    bool may_be_snapshot = is_earlier && a->unfinished > 0 && a->first != 0;
    bool may_be_rounded = a->step > b->step && a->count == b->count &&
                          (uint64_t)b->first - (uint64_t)a->first < a->step &&
                          (uint64_t)b->last - (uint64_t)a->last < a->step;

    /* Before 1.2.0, a stored selection did not say that it was one. */
    bool may_be_old_selection = a->is_own_format && a->source == b->source && a->selection == 0 &&
                                b->selection == 0 && a->count < b->count && a->first > SECOND &&
                                lies_inside(a, b);
    return may_be_snapshot || may_be_rounded || may_be_old_selection ? UNSURE : APART;
}

/* Says how the calls of `a` stand to those of `b`. An input that has been dropped no longer counts
 * as `b`. */
static relation relate(const comparison *work, const ct_fingerprint *a, const ct_fingerprint *b)
{
    if (work->is_duplicate[b->input] || !may_be_one_thread(a, b)) {
        return APART;
    }
    if (a->is_profile == b->is_profile && a->calls == b->calls) {
        return relate_equals(work, a, b);
    }
    if (a->is_profile && !b->is_profile && a->paths == b->paths) { /* it was made of that trace */
        return WITHIN;
    }
    if (a->selection != 0 && a->selection != b->selection) {
        return relate_selection(a, b);
    }
    if (a->is_profile || b->is_profile) {
        return a->is_profile != b->is_profile && a->ids != 0 ? UNSURE : APART;
    }
    return relate_traces(a, b);
}

/* ---- The inputs ------------------------------------------------------------------------------ */

/* A key by which the inputs are sorted, so that of two that repeat each other the less valuable is
 * dropped. From the highest bit down, an input is worth less if the output will replace it, if it
 * is a selection, if it has more threads (as a merge has), and if it is in calltree's own format.
 * So sources stay, and what was made of them goes, unless it holds more than they do. */
static uint64_t value_of(const compared_input *input)
{
    uint64_t value = !input->is_output;
    value = value << 1 | (input->sample->selection == 0);
    value = value << 32 | (uint32_t)~input->threads.count;
    return value << 1 | !input->sample->is_own_format;
}

static bool order_inputs(comparison *work, const ct_pass *pass)
{
    ct_heap *heap = &work->scope.heap;
    for (size_t i = 0; i < work->all->count; i++) {
        compared_input *input = &work->inputs[work->all->items[i].input];
        input->sample = &work->all->items[i];
        (void)CT_APPEND(heap, &input->threads, i);
    }
    for (size_t i = work->input_count; i-- > 0;) { /* among equals, the first in the list stays */
        compared_input *input = &work->inputs[i];
        input->path = ct_inputs_path(pass->inputs, i);
        input->is_output =
            pass->replaces_input && ct_paths_are_one_file(input->path, pass->job->output);
        if (input->sample) {
            (void)CT_APPEND(heap, &work->order, (ct_sort_entry){value_of(input), i});
        }
    }
    return ct_scope_is_ok(&work->scope) &&
           ct_sort_entries(work->order.items, work->order.count, NULL, NULL, heap);
}

/* Finds a thread that has all the calls of the one at `index`. Without `must_be_sure`, a thread
 * that may have some of them will do.
 *
 * Several threads of one profile may be equal, as idle ones are. With `must_be_sure`, each of them
 * needs a twin of its own, so `matched_by` notes which twins this input has used. */
static const ct_fingerprint *find_twin(comparison *work, size_t index, bool must_be_sure)
{
    const ct_fingerprints *all = work->all;
    const ct_fingerprint *thread = &all->items[index];
    for (size_t k = first_to_compare(all, index);
         k < all->count && is_worth_comparing(thread, &all->items[k]); k++) {
        const ct_fingerprint *other = &all->items[k];
        bool is_used =
            must_be_sure && other->is_profile && work->matched_by[k] == thread->input + 1;
        relation found = is_used ? APART : relate(work, thread, other);
        if (found == WITHIN || (found == UNSURE && !must_be_sure)) {
            work->matched_by[k] = (size_t)thread->input + 1;
            return other;
        }
    }
    return NULL;
}

/* Counts the threads of an input that have a twin, and notes the input of the first twin. */
static size_t count_twins(comparison *work, compared_input *input, bool must_be_sure)
{
    size_t count = 0;
    for (size_t i = 0; i < input->threads.count; i++) {
        const ct_fingerprint *twin = find_twin(work, input->threads.items[i], must_be_sure);
        if (twin && count++ == 0) {
            input->twin = (size_t)twin->input;
        }
    }
    return count;
}

static bool refuse(comparison *work, const compared_input *a, const compared_input *b,
                   const char *reason)
{
    return ct_scope_fail(
        &work->scope, CT_ERR_ARGUMENT, 0,
        "%s and %s may hold the same calls%s; take one out of the directory, or name the "
        "files one by one to count both",
        a->path, b->path, reason);
}

/* Fails if an input that is left may still repeat calls of another. Two profiles in one format of
 * another tool may well have an idle thread in common, so such a pair is refused only if every
 * thread has a twin. */
static bool check_overlaps(comparison *work)
{
    for (size_t i = 0; i < work->order.count; i++) {
        compared_input *input = &work->inputs[work->order.items[i].item];
        const ct_fingerprint *sample = input->sample;
        size_t count = work->is_duplicate[sample->input] ? 0 : count_twins(work, input, false);
        const compared_input *twin = &work->inputs[input->twin];
        if (count > 0 && (count == input->threads.count || !sample->is_profile ||
                          sample->is_own_format || sample->format != twin->sample->format)) {
            return refuse(work, input, twin, "");
        }
    }
    return true;
}

/* Fails if one profile seems to be the sum of all the others. Folded stacks have no ids and say
 * nothing of their origin. But the `paths` hashes add up as the profiles do, so such a file's hash
 * is half of the sum of all hashes. Threads without ids are the first in the sorted list. */
static bool check_sum(comparison *work)
{
    const ct_fingerprint *all = work->all->items;
    uint64_t sum = 0;
    size_t end = 0;
    size_t count = 0;
    for (; end < work->all->count && all[end].ids == 0; end++) {
        bool counts = all[end].is_profile && !work->is_duplicate[all[end].input];
        sum += counts ? all[end].paths : 0;
        count += counts;
    }
    for (size_t i = 0; i < end && count > 2; i++) {
        const compared_input *input = &work->inputs[all[i].input];
        const compared_input *other = &work->inputs[all[i == 0 ? 1 : 0].input];
        if (sum != 0 && 2 * all[i].paths == sum && !work->is_duplicate[all[i].input] &&
            input != other && !differ_only_in_numbers(input->path, other->path)) {
            return refuse(work, input, other, ", as the first is the sum of all others");
        }
    }
    return true;
}

/* Fails if the inputs name different *weights*, the quantities that their durations stand for.
 * timemory writes a file for each thing that it measures, and wall and CPU time share a unit, so
 * the unit would not show it. */
static bool check_weights(comparison *work)
{
    const compared_input *first = NULL;
    for (size_t i = 0; i < work->input_count; i++) {
        const compared_input *input = &work->inputs[i];
        if (!input->sample || input->sample->weight == 0 || work->is_duplicate[i]) {
            continue;
        }
        first = first ? first : input;
        if (input->sample->weight != first->sample->weight) {
            return ct_scope_fail(
                &work->scope, CT_ERR_ARGUMENT, 0,
                "%s and %s weigh different things, which do not add up; --weight picks one",
                first->path, input->path);
        }
    }
    return true;
}

bool ct_find_duplicates(ct_pass *pass, bool *is_duplicate, const ct_listener *warnings)
{
    ct_job *job = pass->job;
    comparison work = {.all = &pass->spool.fingerprints,
                       .input_count = pass->inputs->listed.count,
                       .is_duplicate = is_duplicate};
    ct_scope_open(&work.scope, &job->heap);
    work.inputs = ct_scope_allocate(&work.scope, work.input_count, sizeof *work.inputs);
    work.matched_by = ct_scope_allocate(&work.scope, work.all->count, sizeof *work.matched_by);
    const char *lost = NULL;
    if (work.inputs && work.matched_by && order_inputs(&work, pass)) {
        for (size_t i = 0; i < work.order.count; i++) {
            size_t index = work.order.items[i].item;
            is_duplicate[index] =
                count_twins(&work, &work.inputs[index], true) == work.inputs[index].threads.count;
        }
        for (size_t i = 0; i < work.input_count; i++) {
            const compared_input *input = &work.inputs[i];
            if (is_duplicate[i]) {
                ct_warn(warnings, CT_ERR_ARGUMENT, 0, "skipped %s: it repeats the calls of %s",
                        input->path, work.inputs[input->twin].path);
            } else if (input->is_output && !lost) {
                lost = input->path;
            }
        }
        (void)(check_weights(&work) && check_overlaps(&work) && check_sum(&work));
    }
    return ct_job_check(job, ct_scope_close(&work.scope, &job->scope.error)) &&
           (!lost || ct_fail_lost_input(job, lost));
}
