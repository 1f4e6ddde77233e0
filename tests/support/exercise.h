/* Putting a tree through every accessor. It uses no cmocka, so any thread or a fuzzer may call. */
#ifndef TEST_SUPPORT_EXERCISE_H
#define TEST_SUPPORT_EXERCISE_H

#include <calltree/calltree.h>

/* Reads all of the tree in every way that calltree.h offers, walks, verifies, saves and reloads it,
 * and compares the answers with each other. The links may be broken. Returns the first promise that
 * does not hold, or NULL. */
const char *broken_promise(const ct_tree *tree);

/* Whether two trees save as the same plain file. */
bool are_same_trees(const ct_tree *a, const ct_tree *b);

/* For tests that include support/test.h. */
#define assert_sound(tree) check_text(ct_str(broken_promise(tree)), "", __FILE__, __LINE__)

#endif
