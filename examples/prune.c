/* Edits a call tree: drops the calls that are shorter than a limit, and cuts each name at its
 * first parenthesis, so that overloads add up.
 *
 * usage: prune IN OUT LEAST_DURATION */
#include <calltree/analyze.h>

#include <stdio.h>
#include <stdlib.h>

static ct_verdict prune(void *context, const ct_node *node, size_t depth, ct_edit *edit)
{
    const uint64_t *least_duration = context;
    const char *parenthesis = memchr(node->name.data, '(', node->name.size);
    if (parenthesis) {
        edit->name.size = (size_t)(parenthesis - node->name.data);
    }
    return depth > 1 && node->duration < *least_duration ? CT_DROP : CT_KEEP;
}

int main(int argc, char **argv)
{
    char *end = NULL;
    uint64_t least_duration = argc == 4 ? strtoull(argv[3], &end, 10) : 0;
    if (!end || end == argv[3] || *end != '\0') {
        fputs("usage: prune IN OUT LEAST_DURATION\n", stderr);
        return 2;
    }
    ct_editor editor = {.edit_node = prune, .context = &least_duration};
    ct_tree *tree = NULL;
    ct_tree *pruned = NULL;
    ct_error error;
    bool is_done = ct_load(argv[1], NULL, &tree, &error) == CT_OK &&
                   ct_transform(tree, &editor, &pruned, &error) == CT_OK &&
                   ct_save(pruned, argv[2], NULL, &error) == CT_OK;
    if (!is_done) {
        fprintf(stderr, "prune: %s\n", error.message);
    }
    ct_tree_free(pruned);
    ct_tree_free(tree);
    return is_done ? 0 : 1;
}
