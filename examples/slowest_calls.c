/* Loads a call tree and lists its ten slowest calls.
 *
 * usage: slowest_calls FILE */
#include <calltree/calltree.h>

#include <inttypes.h>
#include <stdio.h>

enum {
    SHOWN = 10
};

/* Slowest first. A ct_node is a view into the tree, so keeping one is just a copy. */
typedef struct ranking {
    ct_node calls[SHOWN + 1];
    size_t count;
} ranking;

static void rank(ranking *slowest, const ct_node *call)
{
    size_t place = slowest->count;
    for (; place > 0 && slowest->calls[place - 1].duration < call->duration; place--) {
        slowest->calls[place] = slowest->calls[place - 1];
    }
    slowest->calls[place] = *call;
    if (slowest->count < SHOWN) {
        slowest->count++;
    }
}

/* Text from a file may hold any bytes, and a terminal would obey some of them. */
static void print_text(ct_string text)
{
    for (size_t i = 0; i < text.size; i++) {
        unsigned char byte = (unsigned char)text.data[i];
        if (byte >= ' ' && byte <= '~') {
            putchar(byte);
        } else {
            printf("\\x%02x", byte);
        }
    }
}

static void print_call(const ct_node *call, ct_measure measure)
{
    ct_thread_key key = ct_thread_key_of(call->thread);
    printf("%12" PRIu64, call->duration);
    if (measure.scale > 0) {
        printf("e-%u", measure.scale);
    }
    putchar(' ');
    print_text(measure.unit);
    printf("  pid %" PRIu32 " tid %" PRIu32 "  ", key.pid, key.tid);
    print_text(call->name);
    putchar('\n');
}

int main(int argc, char **argv)
{
    if (argc != 2) {
        fputs("usage: slowest_calls FILE\n", stderr);
        return 2;
    }
    ct_tree *tree = NULL;
    ct_error error;
    if (ct_load(argv[1], NULL, &tree, &error) != CT_OK) {
        fprintf(stderr, "slowest_calls: %s\n", error.message);
        return 1;
    }

    ranking slowest = {0};
    for (size_t t = 0; t < ct_tree_thread_count(tree); t++) {
        ct_node node;
        for (size_t n = 0; ct_thread_node(ct_tree_thread(tree, t), n, &node); n++) {
            if (!(node.flags & (CT_MARK | CT_SUMMARY))) {
                rank(&slowest, &node);
            }
        }
    }
    for (size_t i = 0; i < slowest.count; i++) {
        print_call(&slowest.calls[i], ct_tree_measure(tree));
    }
    ct_tree_free(tree);
    return 0;
}
