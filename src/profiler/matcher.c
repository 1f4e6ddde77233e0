/* Matches POSIX extended regular expressions without regexec(), which takes a lock and calls
 * malloc(), and so cannot be used in a signal handler.
 *
 * The pattern is not compiled. The matcher keeps the set of positions in the text that a match may
 * have reached, starting with all of them. It applies each piece of the pattern in turn to that
 * set, which leaves the positions just after that piece. For "ab*" in the text "xabb":
 *
 *     at first {0 1 2 3 4}     after a {2}     after b* {2 3 4}
 *
 * The pattern is found if the last set is not empty. Nothing is ever tried twice, and the stack
 * grows only with the pattern's parentheses. The words for a pattern's parts are those of POSIX:
 * branches are joined by |, a branch is a row of pieces, and a piece is an atom with its repeats.
 */
#include "profiler/matcher.h"

#include "core/base/bytes.h"
#include "core/base/compiler.h"

enum {
    MOST_NESTING = 32,
    MOST_REPEATS = 32767 /* RE_DUP_MAX */
};

/* A set has a byte for each position, from before the first character to after the last. */
typedef struct matcher {
    ct_string text;
    size_t set_size;
    uint8_t *spare; /* room for further sets, used as a stack */
} matcher;

typedef struct repeat {
    size_t least;
    size_t most;
} repeat;

/* Each class has its ranges as pairs of characters, the first and the last. */
static const char *const classes[][2] = {
    {"[:alpha:]", "azAZ"},   {"[:digit:]", "09"},       {"[:alnum:]", "azAZ09"},
    {"[:upper:]", "AZ"},     {"[:lower:]", "az"},       {"[:space:]", "\t\r  "},
    {"[:blank:]", "\t\t  "}, {"[:punct:]", "!/:@[`{~"}, {"[:print:]", " ~"},
    {"[:graph:]", "!~"},     {"[:xdigit:]", "09afAF"},  {"[:cntrl:]", "\x01\x1f\x7f\x7f"},
};

static bool is_in_ranges(const char *ranges, uint8_t c)
{
    for (; *ranges != '\0'; ranges += 2) {
        if (c >= (uint8_t)ranges[0] && c <= (uint8_t)ranges[1]) {
            return true;
        }
    }
    return false;
}

/* ---- Reading the pattern --------------------------------------------------------------------- */

/* Each read_ function returns where its part of the pattern ends, or NULL if that part is bad. */

static const char *read_class(const char *at, uint8_t c, bool *has_it)
{
    for (size_t i = 0; i < CT_COUNT_OF(classes); i++) {
        if (strncmp(at, classes[i][0], strlen(classes[i][0])) == 0) {
            *has_it |= is_in_ranges(classes[i][1], c);
            return at + strlen(classes[i][0]);
        }
    }
    return NULL;
}

/* Whether this is a backslash and a letter, such as \d, which must not pass for a plain letter.
 * ORing with a space makes a letter lower case. */
static bool is_escaped_letter(const char *at)
{
    return at[0] == '\\' && (at[1] | ' ') >= 'a' && (at[1] | ' ') <= 'z';
}

/* Reads a bracket expression such as [^a-z], and sets `*takes_it` to whether it matches `c`. A ']'
 * that comes first stands for itself. */
static const char *read_brackets(const char *at, uint8_t c, bool *takes_it)
{
    bool is_negated = at[1] == '^';
    const char *first = at + 1 + is_negated;
    bool has_it = false;
    for (at = first; at && (at == first || *at != ']');) {
        if (*at == '\0' || (is_escaped_letter(at) && at[-1] != '\\')) {
            return NULL;
        }
        if (*at == '[' && at[1] != '\0' && strchr(":.=", at[1])) {
            at = read_class(at, c, &has_it);
            continue;
        }
        const char *last = at[1] == '-' && at[2] != ']' && at[2] != '\0' ? at + 2 : at;
        has_it |= c >= (uint8_t)*at && c <= (uint8_t)*last;
        at = (uint8_t)*at <= (uint8_t)*last ? last + 1 : NULL;
    }
    *takes_it = has_it != is_negated;
    return at ? at + 1 : NULL;
}

static bool is_repeat(char c)
{
    return c == '*' || c == '+' || c == '?' || c == '{';
}

/* Leaves `*count` as it is if there are no digits, as on either side of the comma in {,}. */
static const char *read_count(const char *at, size_t *count)
{
    size_t size = strspn(at, "0123456789");
    *count = size > 0 ? 0 : *count;
    for (size_t i = 0; i < size && *count <= MOST_REPEATS; i++) {
        *count = *count * 10 + (size_t)(at[i] - '0');
    }
    return at + size;
}

/* Reads *, +, ? or {m,n}, as the least and the most times that it allows. */
static const char *read_repeat(const char *at, repeat *times)
{
    *times = (repeat){*at == '+', *at == '?' ? 1 : SIZE_MAX};
    if (*at != '{') {
        return at + 1;
    }
    const char *end = read_count(at + 1, &times->least);
    if (*end == ',') {
        end = read_count(end + 1, &times->most);
    } else {
        times->most = times->least;
    }
    bool is_good =
        *end == '}' && end > at + 1 && times->least <= times->most && times->least <= MOST_REPEATS;
    return is_good ? end + 1 : NULL;
}

/* NOLINTBEGIN(misc-no-recursion): it goes no deeper than MOST_NESTING */

static const char *read_branches(const char *at, unsigned nesting);

static const char *read_atom(const char *at, unsigned nesting)
{
    bool unused = false;
    if (*at == '(') {
        const char *end = nesting < MOST_NESTING ? read_branches(at + 1, nesting + 1) : NULL;
        return end && *end == ')' ? end + 1 : NULL;
    }
    if (*at == '\\') {
        bool is_foreign = is_escaped_letter(at) && !strchr("bBsSwW", at[1]);
        return is_foreign || at[1] == '\0' || strchr("123456789`'", at[1]) ? NULL : at + 2;
    }
    if (*at == '[') {
        return read_brackets(at, 0, &unused);
    }
    return is_repeat(*at) ? NULL : at + 1;
}

/* Each repeat, as in a*+?, counts as a level of nesting, since apply_piece() recurses for each. */
static const char *read_piece(const char *at, unsigned nesting)
{
    repeat unused;
    for (at = read_atom(at, nesting); at && is_repeat(*at); nesting++) {
        at = nesting < MOST_NESTING ? read_repeat(at, &unused) : NULL;
    }
    return at;
}

/* Outside all parentheses, a ')' stands for itself. */
static const char *read_branches(const char *at, unsigned nesting)
{
    while (at && *at != '\0' && (*at != ')' || nesting == 0)) {
        at = *at == '|' ? at + 1 : read_piece(at, nesting);
    }
    return at;
}

bool ct_is_matchable(const char *pattern)
{
    return read_branches(pattern, 0) != NULL;
}

/* ---- Applying it ----------------------------------------------------------------------------- */

static bool is_word(uint8_t c)
{
    return is_in_ranges("azAZ09__", c);
}

static bool is_anchor(const char *atom)
{
    return *atom == '^' || *atom == '$' || (*atom == '\\' && strchr("bB<>", atom[1]));
}

static bool anchor_holds(const char *atom, ct_string text, size_t position)
{
    if (*atom != '\\') {
        return position == (*atom == '^' ? 0 : text.size);
    }
    bool follows_word = position > 0 && is_word((uint8_t)text.data[position - 1]);
    bool precedes_word = position < text.size && is_word((uint8_t)text.data[position]);
    if (follows_word == precedes_word) {
        return atom[1] == 'B';
    }
    return atom[1] == 'b' || atom[1] == (precedes_word ? '<' : '>');
}

/* Whether an atom that stands for one character matches `c`. */
static bool takes(const char *atom, uint8_t c)
{
    bool is_taken = *atom == '.' || (uint8_t)*atom == c;
    if (*atom == '[') {
        read_brackets(atom, c, &is_taken);
    } else if (*atom == '\\' && strchr("wW", atom[1])) {
        is_taken = is_word(c) == (atom[1] == 'w');
    } else if (*atom == '\\' && strchr("sS", atom[1])) {
        is_taken = is_in_ranges("\t\r  ", c) == (atom[1] == 's');
    } else if (*atom == '\\') {
        is_taken = (uint8_t)atom[1] == c;
    }
    return is_taken;
}

/* Copies a set to the spare room. The caller frees the copy by setting `spare` back to it. */
static uint8_t *push_copy(matcher *work, const uint8_t *set)
{
    work->spare += work->set_size;
    return memcpy(work->spare - work->set_size, set, work->set_size);
}

static void apply_branches(matcher *work, const char *at, const char *end, uint8_t *set);

static void apply_atom(matcher *work, const char *atom, const char *end, uint8_t *set)
{
    if (*atom == '(') {
        apply_branches(work, atom + 1, end - 1, set);
    } else if (is_anchor(atom)) {
        for (size_t position = 0; position < work->set_size; position++) {
            set[position] = set[position] && anchor_holds(atom, work->text, position);
        }
    } else {
        for (size_t position = work->text.size; position > 0; position--) {
            set[position] =
                set[position - 1] && takes(atom, (uint8_t)work->text.data[position - 1]);
        }
        set[0] = false;
    }
}

/* Adds the positions of `found` to `set`, and leaves in `found` only those that `set` did not
 * have. Returns whether there were any. */
static bool add_positions(const matcher *work, uint8_t *set, uint8_t *found)
{
    bool has_new = false;
    for (size_t position = 0; position < work->set_size; position++) {
        found[position] &= !set[position];
        set[position] |= found[position];
        has_new |= found[position];
    }
    return has_new;
}

/* Applies the piece from `at` to `end`. Its last repeat applies to all that comes before it: a+?
 * is (a+)?. So this finds that repeat, at `last`, and applies the rest the least number of times.
 * It then goes on from the newly reached positions, until there are none or the most is reached. */
static void apply_piece(matcher *work, const char *at, const char *end, uint8_t *set)
{
    repeat times = {0};
    const char *last = NULL;
    for (const char *next = read_atom(at, 0); next < end; next = read_repeat(next, &times)) {
        last = next;
    }
    if (!last) {
        apply_atom(work, at, end, set);
        return;
    }
    for (size_t i = 0; i < times.least; i++) {
        apply_piece(work, at, last, set);
    }
    uint8_t *newest = push_copy(work, set);
    for (size_t i = times.least; i < times.most; i++) {
        apply_piece(work, at, last, newest);
        if (!add_positions(work, set, newest)) {
            break;
        }
    }
    work->spare = newest;
}

static void apply_branches(matcher *work, const char *at, const char *end, uint8_t *set)
{
    uint8_t *starts = push_copy(work, set);
    uint8_t *branch = push_copy(work, set);
    memset(set, 0, work->set_size);
    while (at < end) {
        const char *next = *at == '|' ? at + 1 : read_piece(at, 0);
        if (*at == '|') {
            add_positions(work, set, branch);
            memcpy(branch, starts, work->set_size);
        } else {
            apply_piece(work, at, next, branch);
        }
        at = next;
    }
    add_positions(work, set, branch);
    work->spare = starts;
}

/* NOLINTEND(misc-no-recursion) */

bool ct_is_found_in(const char *pattern, ct_string text, ct_heap *heap)
{
    /* The sets that can be in use at once: two for each group of branches, and one for each repeat.
     */
    size_t set_count = 3;
    for (const char *at = pattern; *at != '\0'; at++) {
        set_count += *at == '(' ? 2 : is_repeat(*at);
    }
    size_t set_size = text.size + 1;
    size_t size = ct_size_multiply(set_count, set_size);
    uint8_t *set = ct_heap_allocate(heap, size);
    if (!set) {
        return false;
    }
    memset(set, true, set_size);
    apply_branches(&(matcher){text, set_size, set + set_size}, pattern, strchr(pattern, '\0'), set);
    bool is_found = memchr(set, true, set_size) != NULL;
    ct_heap_release(heap, set, size);
    return is_found;
}
