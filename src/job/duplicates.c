#include "job/duplicates.h"

#include "core/base/error.h"
#include "core/base/sort.h"
#include "core/io/destination.h"
#include "core/io/path.h"

#define DIGITS "0123456789"

enum {
    SECOND = 1000000000 /* a clock that shows more was hardly set to 0 for the run */
};

/* ---- Neighbours ------------------------------------------------------------------------------ */

/* Prints in an order in which those to compare lie together. */
typedef struct print_list {
    ct_print *items;
    size_t count;
} print_list;

static int compare_numbers(uint64_t a, uint64_t b)
{
    return (a > b) - (a < b);
}

static int compare_prints(const void *a, const void *b)
{
    const ct_print *first = a;
    const ct_print *second = b;
    int order = compare_numbers(first->ids, second->ids);
    order = order ? order : compare_numbers(first->is_profile, second->is_profile);
    order = order ? order : compare_numbers(first->calls, second->calls);
    return order ? order : compare_numbers(first->input, second->input);
}

static bool sort_prints(ct_buffer *prints, print_list *all)
{
    *all = (print_list){ct_buffer_items(prints), prints->size / sizeof(ct_print)};
    if (!ct_sort_items(all->items, all->count, sizeof(ct_print), compare_prints, prints->heap)) {
        return false;
    }
    for (size_t i = 0, first = 0; i < all->count; i++) {
        ct_print *print = &all->items[i];
        first = print->ids == all->items[first].ids ? first : i;
        print->is_odd = !print->is_read || print->selection != 0 || print->unfinished > 0 ||
                        print->is_own_format || print->is_profile != all->items[first].is_profile;
    }
    return true;
}

static bool is_near(const ct_print *print, const ct_print *other)
{
    return print->ids == other->ids && (print->is_odd || print->calls == other->calls);
}

/* Thousands of files may share a pid, so only an odd print is held against all of them. */
static print_list neighbours_of(print_list all, const ct_print *print)
{
    size_t first = (size_t)(print - all.items);
    size_t end = first;
    while (first > 0 && is_near(print, &all.items[first - 1])) {
        first--;
    }
    while (end < all.count && is_near(print, &all.items[end])) {
        end++;
    }
    return (print_list){all.items + first, end - first};
}

static bool may_be_equal(uint64_t a, uint64_t b)
{
    return a == b || a == 0 || b == 0;
}

/* In calltree's own files, host 0 is a host like any other. */
static bool may_be_one_thread(const ct_print *a, const ct_print *b)
{
    bool is_same_host =
        a->is_own_format && b->is_own_format ? a->host == b->host : may_be_equal(a->host, b->host);
    if (a->host_name != 0 || b->host_name != 0) {
        is_same_host = may_be_equal(a->host_name, b->host_name);
    }
    return a->input != b->input && is_same_host && may_be_equal(a->rank, b->rank) &&
           may_be_equal(a->identity, b->identity);
}

/* ---- A closer look --------------------------------------------------------------------------- */

typedef struct second_look {
    ct_buffer *prints;
    pthread_mutex_t lock;
} second_look;

static ct_status retake(void *context, const ct_scanned *scanned, ct_error *error)
{
    second_look *look = context;
    ct_buffer taken = {.heap = look->prints->heap};
    ct_status status = ct_take_prints(scanned, true, &taken, error);
    pthread_mutex_lock(&look->lock);
    if (status == CT_OK && !ct_buffer_append(look->prints, taken.data, taken.size)) {
        status = ct_heap_fail(taken.heap, error);
    }
    pthread_mutex_unlock(&look->lock);
    ct_buffer_free(&taken);
    return status;
}

static void forget(void *context, size_t input)
{
    ct_forget_prints(((second_look *)context)->prints, input);
}

static void find_doubts(print_list all, bool *is_in_doubt)
{
    for (size_t i = 0; i < all.count; i++) {
        const ct_print *print = &all.items[i];
        print_list near = neighbours_of(all, print);
        for (const ct_print *other = near.items; other < near.items + near.count; other++) {
            if ((!print->is_read || print->calls == other->calls) &&
                may_be_one_thread(print, other)) {
                is_in_doubt[print->input] = true;
                is_in_doubt[other->input] = true;
            }
        }
    }
}

/* The first reading has given the warnings and the progress. */
static ct_status read_again(ct_scan scan, const bool *is_in_doubt, ct_buffer *prints,
                            ct_error *error)
{
    second_look look = {prints, PTHREAD_MUTEX_INITIALIZER};
    ct_observer deaf;
    ct_observer_open(&deaf, (ct_listener){0}, (ct_progress){0}, 0);
    ct_piece_options pieces = *scan.request.pieces;
    pieces.wants = (ct_scan_options){0};
    size_t end = scan.request.index + scan.count;
    scan.request.pieces = &pieces;
    scan.request.observer = &deaf;
    scan.handle = retake;
    scan.forget = forget;
    scan.context = &look;
    ct_status status = CT_OK;
    while (scan.request.index < end && status == CT_OK) {
        scan.count = 0;
        for (size_t i = scan.request.index; i < end && is_in_doubt[i]; i++) {
            scan.count++;
        }
        status = scan.count > 0 ? ct_run_scan(&scan, &(uint64_t){0}, error) : CT_OK;
        scan.request.index += scan.count + 1;
    }
    ct_observer_close(&deaf);
    pthread_mutex_destroy(&look.lock);
    return status;
}

ct_status ct_look_closer(const ct_scan *scan, ct_buffer *prints, ct_error *error)
{
    size_t size = ct_inputs_count(scan->request.inputs) * sizeof(bool);
    bool *is_in_doubt = ct_heap_allocate_zeroed(prints->heap, size);
    print_list all;
    if (!is_in_doubt || !sort_prints(prints, &all)) {
        ct_heap_release(prints->heap, is_in_doubt, size);
        return ct_heap_fail(prints->heap, error);
    }
    find_doubts(all, is_in_doubt);
    size_t kept = 0;
    for (size_t i = 0; i < all.count; i++) {
        uint64_t input = all.items[i].input;
        all.items[kept] = all.items[i];
        kept += input - scan->request.index < scan->count && !is_in_doubt[input];
    }
    prints->size = kept * sizeof(ct_print);
    ct_status status = read_again(*scan, is_in_doubt, prints, error);
    ct_heap_release(prints->heap, is_in_doubt, size);
    return status;
}

/* ---- Two threads ----------------------------------------------------------------------------- */

/* Where the calls of one thread stand to those of another that may be the same. */
typedef enum relation {
    APART,
    WITHIN,
    UNSURE
} relation;

/* One input. */
typedef struct holder {
    const char *path;
    const ct_print *sample; /* any of its prints, or NULL */
    size_t count;           /* of them */
    size_t twin;            /* an input that has some of its calls */
    bool yields;
} holder;

typedef struct judge {
    print_list all;
    holder *holders;
    ct_sort_entry *order; /* the prints, with the inputs that are the first to go first */
    size_t *claimants;    /* for each print, the latest input whose thread it matched, plus one */
    bool *is_duplicate;
} judge;

/* As "rank0/cpu.folded" and "rank12/cpu.folded" do. */
static bool differ_only_in_numbers(const char *a, const char *b)
{
    const bool differ = strcmp(a, b) != 0;
    while (*a != '\0' && (*a == *b || (ct_is_digit(*a) && ct_is_digit(*b)))) {
        bool is_number = ct_is_digit(*a);
        a += is_number ? strspn(a, DIGITS) : 1;
        b += is_number ? strspn(b, DIGITS) : 1;
    }
    return differ && *a == *b;
}

/* Two ranks may well have equal profiles, so the files must tell. */
static relation relate_equal_profiles(const holder *a, const holder *b)
{
    if (differ_only_in_numbers(a->path, b->path)) {
        return APART;
    }
    bool is_copy = a->sample->format != b->sample->format || a->count != b->count || a->yields ||
                   ct_string_equal(ct_path_without_gz(a->path), ct_path_without_gz(b->path)) ||
                   ct_paths_are_one_file(a->path, b->path);
    return is_copy ? WITHIN : UNSURE;
}

/* A conversion may have left the args out, and one to another tool's format may change them. */
static relation relate_equals(const judge *work, const ct_print *a, const ct_print *b)
{
    if (a->args != b->args && a->args != 0 && a->source == b->source) {
        return APART;
    }
    if (a->is_profile) {
        return relate_equal_profiles(&work->holders[a->input], &work->holders[b->input]);
    }
    if (a->args != b->args && a->args != 0) {
        return b->args == 0 ? APART : UNSURE;
    }
    return WITHIN;
}

static bool overlap(const ct_print *a, const ct_print *b)
{
    return a->is_profile || b->is_profile || (a->first < b->last && b->first < a->last);
}

/* `a` says that it is a selection, and `b` is not the same selection of something else. */
static relation relate_selection(const ct_print *a, const ct_print *b)
{
    bool is_inside = a->is_profile ? a->ids != 0 || !b->is_profile
                                   : !b->is_profile && b->first <= a->first && a->last <= b->last;
    if (is_inside && b->selection == 0) {
        return WITHIN;
    }
    return overlap(a, b) ? UNSURE : APART;
}

static bool has_gone_less_far(const ct_print *a, const ct_print *b)
{
    int order = compare_numbers(a->count - a->unfinished, b->count - b->unfinished);
    return order != 0 ? order < 0 : a->last <= b->last;
}

static bool may_be_rounded(const ct_print *a, const ct_print *b)
{
    return a->step > b->step && a->count == b->count &&
           (uint64_t)b->first - (uint64_t)a->first < a->step &&
           (uint64_t)b->last - (uint64_t)a->last < a->step;
}

/* Before 1.2.0, a stored selection did not say that it was one. */
static bool may_be_old_selection(const ct_print *a, const ct_print *b)
{
    return a->is_own_format && a->source == b->source && a->selection == 0 && b->selection == 0 &&
           a->count < b->count && a->first > SECOND && b->first <= a->first && a->last <= b->last;
}

/* An earlier snapshot of a thread begins as the later one does. */
static relation relate_traces(const ct_print *a, const ct_print *b)
{
    bool is_earlier = a->opening == b->opening && has_gone_less_far(a, b);
    if (a->identity != 0 && b->identity != 0) {
        if (is_earlier && (a->unfinished > 0 || a->first > SECOND)) {
            return WITHIN;
        }
        return overlap(a, b) ? UNSURE : APART;
    }
    bool may_be_snapshot = is_earlier && a->unfinished > 0 && a->first != 0;
    return may_be_snapshot || may_be_rounded(a, b) || may_be_old_selection(a, b) ? UNSURE : APART;
}

static relation relate(const judge *work, const ct_print *a, const ct_print *b)
{
    if (work->is_duplicate[b->input] || !may_be_one_thread(a, b)) {
        return APART;
    }
    if (a->is_profile == b->is_profile && a->calls == b->calls) {
        return relate_equals(work, a, b);
    }
    if (a->is_profile && !b->is_profile && a->paths == b->paths) {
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

/* Sources stay rather than their selection, merge or conversion, and else the first in the list. */
static uint64_t worth_of(const holder *input)
{
    uint64_t worth = !input->yields;
    worth = worth << 1 | (input->sample->selection == 0);
    worth = worth << 32 | (uint32_t)~input->count;
    return worth << 1 | !input->sample->is_own_format;
}

static bool is_of_later_input(const void *prints, size_t a, size_t b)
{
    return ((const ct_print *)prints)[a].input > ((const ct_print *)prints)[b].input;
}

static bool list_holders(judge *work, const ct_inputs *inputs, const char *yielding, ct_heap *heap)
{
    for (size_t i = 0; i < ct_inputs_count(inputs); i++) {
        const char *path = ct_inputs_path(inputs, i);
        work->holders[i] =
            (holder){path, .yields = yielding && ct_paths_are_one_file(path, yielding)};
    }
    const ct_print *prints = work->all.items;
    for (size_t i = 0; i < work->all.count; i++) {
        work->holders[prints[i].input].sample = &prints[i];
        work->holders[prints[i].input].count++;
    }
    for (size_t i = 0; i < work->all.count; i++) {
        work->order[i] = (ct_sort_entry){worth_of(&work->holders[prints[i].input]), i};
        work->claimants[i] = 0;
    }
    return ct_sort_entries(work->order, work->all.count, is_of_later_input, prints, heap);
}

/* Finds a thread that has this one's calls or, unless it `must_be_sure`, may have some. Each of a
 * file's equal profiles needs a twin of its own. */
static const ct_print *find_twin(judge *work, const ct_print *print, bool must_be_sure)
{
    print_list near = neighbours_of(work->all, print);
    for (const ct_print *other = near.items; other < near.items + near.count; other++) {
        size_t *claimant = &work->claimants[other - work->all.items];
        bool is_claimed = must_be_sure && other->is_profile && *claimant == print->input + 1;
        relation found = is_claimed ? APART : relate(work, print, other);
        if (found == WITHIN || (found == UNSURE && !must_be_sure)) {
            *claimant = (size_t)print->input + 1;
            return other;
        }
    }
    return NULL;
}

/* Of the input whose prints begin at `first` in the order, counts those that have a twin. */
static size_t count_twins(judge *work, size_t first, bool must_be_sure)
{
    holder *input = &work->holders[work->all.items[work->order[first].item].input];
    size_t count = 0;
    for (size_t i = first; i < first + input->count; i++) {
        const ct_print *twin = find_twin(work, &work->all.items[work->order[i].item], must_be_sure);
        if (twin && count++ == 0) {
            input->twin = (size_t)twin->input;
        }
    }
    return count;
}

static ct_status refuse(const holder *a, const holder *b, const char *doubt, ct_error *error)
{
    return ct_fail(error, CT_ERR_ARGUMENT, 0,
                   "%s and %s %s; take one out of the directory, or name the files one by one to "
                   "count both",
                   a->path, b->path, doubt);
}

/* A merge stands for its sources if it holds more than they do, since it is tried first. */
static void drop_duplicates(judge *work)
{
    for (size_t first = 0; first < work->all.count;) {
        size_t index = (size_t)work->all.items[work->order[first].item].input;
        work->is_duplicate[index] = count_twins(work, first, true) == work->holders[index].count;
        first += work->holders[index].count;
    }
}

/* Two profiles of another tool may well have an idle thread in common. */
static ct_status check_overlaps(judge *work, ct_error *error)
{
    for (size_t first = 0; first < work->all.count;) {
        const ct_print *print = &work->all.items[work->order[first].item];
        const holder *input = &work->holders[print->input];
        size_t count = work->is_duplicate[print->input] ? 0 : count_twins(work, first, false);
        const holder *twin = &work->holders[input->twin];
        if (count > 0 && (count == input->count || !print->is_profile || print->is_own_format ||
                          print->format != twin->sample->format)) {
            return refuse(input, twin, "may hold the same calls", error);
        }
        first += input->count;
    }
    return CT_OK;
}

/* Folded stacks have no ids and say nothing of their origin, but their sum shows. */
static ct_status check_sum(const judge *work, ct_error *error)
{
    const ct_print *prints = work->all.items;
    uint64_t sum = 0;
    size_t end = 0;
    size_t count = 0;
    for (; end < work->all.count && prints[end].ids == 0; end++) {
        bool counts = prints[end].is_profile && !work->is_duplicate[prints[end].input];
        sum += counts ? prints[end].paths : 0;
        count += counts;
    }
    for (size_t i = 0; i < end && count > 2; i++) {
        const holder *input = &work->holders[prints[i].input];
        const holder *other = &work->holders[prints[i == 0].input];
        if (sum != 0 && 2 * prints[i].paths == sum && !work->is_duplicate[prints[i].input] &&
            input != other && !differ_only_in_numbers(input->path, other->path)) {
            return refuse(input, other,
                          "may hold the same calls, as the first is the sum of all others", error);
        }
    }
    return CT_OK;
}

/* timemory writes a file for each thing that it measures, and wall and CPU time share a unit. */
static ct_status check_weights(const judge *work, size_t input_count, ct_error *error)
{
    const holder *first = NULL;
    for (size_t i = 0; i < input_count; i++) {
        const holder *input = &work->holders[i];
        if (!input->sample || input->sample->weight == 0 || work->is_duplicate[i]) {
            continue;
        }
        first = first ? first : input;
        if (input->sample->weight != first->sample->weight) {
            return ct_fail(error, CT_ERR_ARGUMENT, 0,
                           "%s and %s weigh different things, which do not add up; --weight picks "
                           "one",
                           first->path, input->path);
        }
    }
    return CT_OK;
}

static ct_status judge_inputs(judge *work, size_t input_count, const ct_listener *warnings,
                              ct_error *error)
{
    drop_duplicates(work);
    for (size_t i = 0; i < input_count; i++) {
        const holder *input = &work->holders[i];
        if (work->is_duplicate[i]) {
            ct_warn(warnings, CT_ERR_ARGUMENT, 0, "skipped %s: it repeats the calls of %s",
                    input->path, work->holders[input->twin].path);
        }
    }
    ct_status status = check_weights(work, input_count, error);
    status = status == CT_OK ? check_overlaps(work, error) : status;
    return status == CT_OK ? check_sum(work, error) : status;
}

ct_status ct_find_duplicates(const ct_inputs *inputs, ct_buffer *prints, const char *yielding,
                             bool *is_duplicate, const ct_listener *warnings, ct_error *error)
{
    size_t count = prints->size / sizeof(ct_print);
    if (count == 0) {
        return CT_OK;
    }
    ct_arena arena = {.heap = prints->heap};
    judge work = {
        .holders = ct_arena_allocate(&arena, ct_inputs_count(inputs) * sizeof(holder)),
        .order = ct_arena_allocate(&arena, count * sizeof(ct_sort_entry)),
        .claimants = ct_arena_allocate(&arena, count * sizeof(size_t)),
    };
    work.is_duplicate = is_duplicate;
    bool has_memory = work.holders && work.order && work.claimants &&
                      sort_prints(prints, &work.all) &&
                      list_holders(&work, inputs, yielding, arena.heap);
    ct_status status = has_memory ? judge_inputs(&work, ct_inputs_count(inputs), warnings, error)
                                  : ct_heap_fail(arena.heap, error);
    ct_arena_free(&arena);
    return status;
}
