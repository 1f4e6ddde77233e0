/* The collective save: all ranks' trees become one plain file, and no node leaves its rank.
 *
 * A merge is planned from the trees' heads alone (core/store/merge/plan.h), and plans can be joined
 * by appending. So the ranks join theirs along a binomial tree, in which a rank's parent is that
 * rank without its lowest set bit:
 *
 *     0 <- 1          Up: a rank appends its children's plans to its own, which keeps the order of
 *     0 <- 2 <- 3     ranks and drops repeated strings, and passes the whole to its parent.
 *     0 <- 4 <- 5     Rank 0 then decides the plan.
 *          4 <- 6     Down: only the strings' final ids and the threads' places travel.
 *
 * So no rank but 0 sees more strings than its own subtree has. Each rank then patches its own
 * sections, and writes them to their places in the shared file.
 *
 * A *plain* file is an uncompressed .ct file. A tree's *head* is its strings, its metadata and its
 * list of threads, without the calls. A *section* is the stored bytes of one thread's calls. A
 * *place* says where one thread goes in the output, and *patching* a section rewrites its string
 * ids and times for the merged file. A *part* is one tree of an input; only a packed file (.ctz)
 * can hold several.
 *
 * Two pairs of functions carry messages (ranks.h). ct_comm_send() and ct_comm_receive() are for a
 * size that both ranks know. ct_comm_offer() and ct_comm_accept() are for an array whose length
 * only the sender knows. */
#include "mpi/ranks.h"

#include <stdio.h>

enum {
    MOST_CHILDREN = 31, /* one for each bit of a rank */

    /* A common stripe of parallel file systems, and small enough to stay in the cache. */
    WRITE_SIZE = 1 << 20
};

/* ---- Planning together ----------------------------------------------------------------------- */

typedef struct child {
    int rank;
    size_t first_id; /* where its share begins in this rank's plan */
    size_t first_place;
} child;

typedef struct reduction {
    ct_communicator *comm;
    ct_plan *plan;       /* this rank's inputs first, then each child's */
    uint32_t *final_ids; /* for each of the plan's strings; unused on rank 0 */
    size_t string_count;
    child children[MOST_CHILDREN];
    size_t child_count;
} reduction;

static int parent_of(const ct_communicator *comm)
{
    return comm->rank & (comm->rank - 1);
}

/* Makes a failure of the plan this rank's. Returns whether the rank is still fit. */
static bool check_plan(const reduction *work)
{
    return ct_comm_is_ok(work->comm) &&
           ct_scope_status(&work->plan->scope, &work->comm->error) == CT_OK;
}

/* On the way up: appends a child's plan to this rank's. The four messages are those of
 * tell_parent(). */
static void hear_child(reduction *work, int rank)
{
    ct_communicator *comm = work->comm;
    ct_plan *plan = work->plan;
    work->children[work->child_count++] = (child){rank, plan->string_ids.count, plan->places.count};
    CT_ARRAY(uint8_t) bytes = {0};
    ct_comm_accept(comm, rank, &bytes, 1);
    ct_cursor strings = ct_cursor_over(bytes.items, bytes.count);
    while (check_plan(work) && ct_cursor_left(&strings) > 0) {
        ct_plan_add_string(plan, ct_cursor_string(&strings));
    }
    uint32_t input_count = 0;
    ct_comm_receive(comm, rank, &input_count, sizeof input_count);
    plan->input_count += input_count;
    bytes.count = 0;
    ct_comm_accept(comm, rank, &bytes, 1);
    ct_comm_check_memory(comm, ct_buffer_append(&plan->descriptions, bytes.items, bytes.count));
    ct_array_free(&bytes);
    ct_comm_accept(comm, rank, &plan->places, sizeof(ct_place));
}

static void tell_parent(reduction *work)
{
    ct_communicator *comm = work->comm;
    ct_plan *plan = work->plan;
    work->string_count = ct_string_table_count(&plan->strings);
    work->final_ids = ct_scope_allocate(&plan->scope, work->string_count, sizeof(uint32_t));
    ct_buffer strings = {.heap = comm->heap};
    ct_buffer_push(&strings, ct_size_from_u64(plan->strings.encoded_size));
    if (check_plan(work)) {
        ct_string_table_encode(&plan->strings, strings.data);
    }
    ct_string_table_free(&plan->strings);
    ct_comm_offer(comm, parent_of(comm), strings.data, strings.size, 1);
    ct_comm_send(comm, parent_of(comm), &plan->input_count, sizeof plan->input_count);
    ct_comm_offer(comm, parent_of(comm), plan->descriptions.data, plan->descriptions.size, 1);
    ct_comm_offer(comm, parent_of(comm), plan->places.items, plan->places.count, sizeof(ct_place));
    ct_buffer_free(&strings);
    ct_buffer_free(&plan->descriptions);
}

/* On the way down: receives the final id of each string that this rank sent up, and the decided
 * places. */
static void hear_parent(reduction *work)
{
    ct_communicator *comm = work->comm;
    ct_plan *plan = work->plan;
    ct_comm_receive(comm, parent_of(comm), work->final_ids, work->string_count * sizeof(uint32_t));
    ct_comm_receive(comm, parent_of(comm), plan->places.items,
                    plan->places.count * sizeof(ct_place));
    for (size_t i = 0; ct_comm_is_ok(comm) && i < plan->string_ids.count; i++) {
        plan->string_ids.items[i] = work->final_ids[plan->string_ids.items[i]];
    }

    /* `keeps_ids` lets the patching skip the table of string ids. It was worked out for one
     * rank's own plan, and the ids may have changed since, so the table must be used. */
    for (size_t i = 0; i < plan->places.count; i++) {
        plan->places.items[i].keeps_ids = false;
    }
}

/* The last child has the most ranks beneath it, so it is served first. Its share is the end of the
 * plan, which is then dropped. */
static void tell_children(reduction *work)
{
    ct_plan *plan = work->plan;
    while (work->child_count > 0) {
        child last = work->children[--work->child_count];
        size_t ids = plan->string_ids.count - last.first_id;
        size_t places = plan->places.count - last.first_place;
        ct_comm_send(work->comm, last.rank, ids > 0 ? &plan->string_ids.items[last.first_id] : NULL,
                     ids * sizeof(uint32_t));
        ct_comm_send(work->comm, last.rank, places > 0 ? ct_place_at(plan, last.first_place) : NULL,
                     places * sizeof(ct_place));
        plan->string_ids.count = last.first_id;
        plan->places.count = last.first_place;
    }
}

/* Collective. Takes a plan of this rank's inputs, and decides its places and string ids for the
 * merge of all. Rank 0 gets the rest of the decision, and the file's `head`. The way down needs no
 * memory, so it cannot fail on one rank alone. */
static bool plan_together(ct_communicator *comm, ct_plan *plan, ct_buffer *head)
{
    reduction work = {.comm = comm, .plan = plan};
    int64_t rank = comm->rank;

    /* The children are this rank plus each power of two below its lowest set bit. */
    for (int64_t step = 1; (rank & step) == 0 && rank + step < comm->size; step *= 2) {
        hear_child(&work, (int)(rank + step));
    }
    if (rank != 0) {
        tell_parent(&work);
    }
    if (ct_comm_agree(comm) && rank == 0) {
        ct_plan_decide(plan, head, &comm->error);
    }
    if (!ct_comm_broadcast(comm, &plan->arg_rules, sizeof(ct_arg_rule))) {
        return false;
    }
    if (rank != 0) {
        hear_parent(&work);
    }
    tell_children(&work);
    return true;
}

/* ---- Writing --------------------------------------------------------------------------------- */

/* Takes this rank's patched sections, one after another, and writes each to its place. They go
 * through a buffer, so that small ones whose places lie together share a write. */
typedef struct place_writer {
    ct_sink sink;
    ct_patching patching;
    ct_shared_file file;
    size_t place;  /* of the section that is arriving */
    uint64_t done; /* the bytes of that section so far */
    ct_buffer pending;
    uint64_t offset; /* of the pending bytes, in the file */
} place_writer;

static void flush(place_writer *out)
{
    ct_shared_file_write(&out->file, out->offset, out->pending.data, out->pending.size);
    out->pending.size = 0;
}

static ct_status write_sections(ct_sink *sink, const void *bytes, size_t size, ct_error *error)
{
    place_writer *out = (place_writer *)sink;
    ct_communicator *comm = out->file.comm;
    for (size_t used = 0; used < size && ct_comm_is_ok(comm);) {
        if (out->place == out->patching.plan->places.count) {
            return ct_fail(error, CT_ERR_CORRUPT, 0, "the threads are not those that were listed");
        }
        const ct_place *place = ct_place_at(out->patching.plan, out->place);
        uint64_t offset = place->offset + out->done;
        if (offset != out->offset + out->pending.size || out->pending.size == WRITE_SIZE) {
            flush(out);
            out->offset = offset;
        }
        size_t taken = (size_t)ct_u64_min(ct_size_min(size - used, WRITE_SIZE - out->pending.size),
                                          place->size - out->done);
        ct_comm_check_memory(comm,
                             ct_buffer_append(&out->pending, (const uint8_t *)bytes + used, taken));
        used += taken;
        out->done += taken;
        if (out->done == place->size) {
            out->place++;
            out->done = 0;
        }
    }
    return ct_comm_is_ok(comm) ? CT_OK : ct_fail_like(error, &comm->error);
}

/* Patches and writes the threads of one part. A thread without nodes has no place, so the threads
 * go out in runs, from `first` to before `end`. Each run stops at an empty thread, and `++end`
 * steps over that thread to where the next run begins. */
static ct_status write_part(place_writer *out, const ct_part_ref *part,
                            const ct_piece_options *pieces, ct_error *error)
{
    ct_merged lone = {.parts = part, .part_count = 1, .options = *pieces};
    ct_status status = ct_open_merged(&lone, error);
    const ct_tree *head = lone.source.head;
    out->patching.name = part->reader->path;
    for (size_t first = 0, end = 0; status == CT_OK && first < head->thread_count; first = ++end) {
        while (end < head->thread_count && head->threads[end].node_count > 0) {
            end++;
        }
        status = ct_write_patched(&out->patching, &lone.source, first, end, &out->sink, error);
    }
    ct_close_merged(&lone);
    return status;
}

void ct_save_parts(ct_communicator *comm, const ct_part_ref *parts, size_t count,
                   const ct_piece_options *pieces, const char *path, ct_mpi_save_options options)
{
    ct_heap *callers_heap = comm->heap;
    ct_plan plan;
    ct_plan_init(&plan, callers_heap);

    /* ct_plan_decide() reads these. The output gets this unit, even if the times of a trace must
     * be rounded to it. */
    plan.unit = options.unit;
    plan.rounds_traces = true;
    comm->heap = &plan.scope.heap; /* so whatever arrives goes with the plan */
    for (size_t i = 0; i < count && ct_comm_is_ok(comm); i++) {
        ct_part *part = NULL;
        if (ct_open_part(parts[i].reader, parts[i].number, &part, &comm->error) == CT_OK) {
            ct_plan_add(&plan, part->head, parts[i].reader->path, &comm->error);
        }
        ct_release_part(part);
    }
    place_writer out = {{write_sections}, {.plan = &plan}, .pending.heap = comm->heap};
    if (plan_together(comm, &plan, &out.pending)) {
        ct_shared_file_open(&out.file, comm, path, options.sync);
        flush(&out); /* the head, which only rank 0 has */
        ct_buffer_free(&out.pending);
        for (size_t i = 0; i < count && ct_comm_is_ok(comm); i++) {
            ct_error cause;
            if (write_part(&out, &parts[i], pieces, &cause) != CT_OK) {
                comm->error = cause;
            }
        }
        flush(&out);

        /* True if any rank has rounded a time: ct_comm_first() gives `comm->size` only if none
         * has. */
        bool has_rounded = ct_comm_first(comm, out.patching.has_rounded) < comm->size;
        ct_shared_file_close(&out.file, true);
        if (comm->rank == 0 && ct_comm_is_ok(comm)) {
            ct_plan_warn(&plan, has_rounded, &options.warnings);
        }
    }
    ct_plan_free(&plan);
    comm->heap = callers_heap;
}

ct_status ct_mpi_save(MPI_Comm ranks, const ct_tree *tree, const char *path,
                      const ct_mpi_save_options *options, ct_error *error)
{
    ct_heap heap;
    ct_heap_init(&heap, tree ? &tree->heap.allocator : NULL, SIZE_MAX);
    ct_communicator comm;
    ct_status status = ct_comm_open(&comm, ranks, &heap, error);
    if (status != CT_OK) {
        return status;
    }
    char name[sizeof "the tree of rank -2147483648"];
    snprintf(name, sizeof name, "the tree of rank %d", comm.rank);
    ct_reader reader = {0}; /* a rank that has failed takes part without reading it */
    if (tree && path) {
        ct_borrow_tree(&reader, tree, name);
    } else {
        ct_fail_null(&comm.error, "ct_mpi_save", "a tree and a path");
    }
    ct_piece_options pieces = {.piece_size = CT_USUAL_PIECE_SIZE};
    ct_save_parts(&comm, &(ct_part_ref){&reader, 0}, 1, &pieces, path,
                  options ? *options : (ct_mpi_save_options){0});
    return ct_comm_close(&comm, error);
}
