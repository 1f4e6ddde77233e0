/* Adds to a call tree: each call that moved bytes gets its rate as an arg, each thread gets its
 * count of nodes as metadata, and the tree gets a note.
 *
 * usage: annotate IN OUT NOTE */
#include <calltree/analyze.h>

#include <stdio.h>

static ct_verdict add_rate(void *context, const ct_node *node, size_t depth, ct_edit *edit)
{
    (void)context;
    (void)depth;
    ct_value bytes;
    if (ct_node_find_arg(node, ct_str(CT_ARG_BYTES), &bytes) && bytes.type == CT_U64 &&
        node->duration > 0) {
        double rate = (double)bytes.as.u64 / (double)node->duration; /* in the tree's unit */
        ct_edit_add_arg(edit, "rate", ct_double_value(rate));
    }
    return CT_KEEP;
}

/* The entry is copied after this function has returned, so it lies in the context. */
static ct_metadata count_nodes(void *context, const ct_thread *thread)
{
    ct_arg *entry = context;
    *entry = (ct_arg){ct_str("nodes"), ct_u64_value(ct_thread_node_count(thread))};
    return (ct_metadata){entry, 1};
}

int main(int argc, char **argv)
{
    if (argc != 4) {
        fputs("usage: annotate IN OUT NOTE\n", stderr);
        return 2;
    }
    ct_arg note = {ct_str("note"), ct_string_value(ct_str(argv[3]))};
    ct_arg thread_entry;
    ct_editor editor = {
        .edit_node = add_rate,
        .context = &thread_entry,
        .metadata = {&note, 1},
        .thread_metadata = count_nodes,
    };
    ct_tree *tree = NULL;
    ct_tree *annotated = NULL;
    ct_error error;
    bool is_done = ct_load(argv[1], NULL, &tree, &error) == CT_OK &&
                   ct_transform(tree, &editor, &annotated, &error) == CT_OK &&
                   ct_save(annotated, argv[2], NULL, &error) == CT_OK;
    if (!is_done) {
        fprintf(stderr, "annotate: %s\n", error.message);
    }
    ct_tree_free(annotated);
    ct_tree_free(tree);
    return is_done ? 0 : 1;
}
