/* Says what a file seems to be when no importer accepts it, so that the error can read "it seems
 * to be a V8 .cpuprofile" or "a log". The guess only words a message. Importers of loose text
 * formats also ask here whether a line looks like a log or a table, so as not to take it for a
 * stack.
 *
 * `head` is a file's first bytes as they are, and `text_head` is the same as UTF-8. */
#include "text/guess.h"

#include "core/base/compiler.h"
#include "core/format/signatures.h"
#include "text/decimal.h"
#include "text/line.h"

#define CALLGRIND "a callgrind or cachegrind profile"
#define SPEEDSCOPE "a speedscope profile"

enum {
    LATEST_STAMP = 32 /* where in a line of a log its time may begin */
};

/* Text that is known by two things that it contains. */
static const struct {
    const char *first;
    const char *second;
    const char *meaning;
} telltales[] = {
    {"\"callFrame\"", "\"selfSize\"", "a V8 .heapprofile"},
    {"\"functionName\"", "\"lineNumber\"", "a V8 .cpuprofile"},
    {"\"callFrame\"", "\"nodes\"", "a V8 .cpuprofile"},
    {"\"snapshot\"", "\"node_fields\"", "a V8 heap snapshot"},
    {"\"$schema\"", "speedscope", SPEEDSCOPE},
    {"\"shared\"", "\"frames\"", SPEEDSCOPE},
    {"\"profiles\"", "\"startValue\"", SPEEDSCOPE},
    {"\"meta\"", "\"processType\"", "a Firefox Profiler profile"},
    {"events: ", "\nfn=", CALLGRIND},
    {"\ntime_unit: ", "\nsnapshot=", "a Massif profile"},
    {"\n# Samples: ", "\n# Event count",
     "perf's report (give calltree the output of `perf script`)"},
};

static bool contains(ct_string text, const char *part)
{
    size_t size = strlen(part);
    const char *end = text.data + text.size;
    for (const char *at = text.data; (at = memchr(at, part[0], (size_t)(end - at))) != NULL; at++) {
        if ((size_t)(end - at) >= size && memcmp(at, part, size) == 0) {
            return true;
        }
    }
    return false;
}

const char *ct_foreign_content(ct_string head, ct_string text_head)
{
    const char *known = ct_name_by_signature(head);
    if (known) {
        return known;
    }
    /* A trace may carry anything in its args, a whole V8 profile included. */
    if (contains(text_head, "\"ph\"") || contains(text_head, "\"traceEvents\"")) {
        return NULL;
    }
    for (size_t i = 0; i < CT_COUNT_OF(telltales); i++) {
        if (contains(text_head, telltales[i].first) && contains(text_head, telltales[i].second)) {
            return telltales[i].meaning;
        }
    }
    return NULL;
}

/* In the pattern, 9 stands for any digit. */
static bool has_shape(const char *text, const char *pattern)
{
    for (; *pattern != '\0'; text++, pattern++) {
        if (*pattern == '9' ? !ct_is_digit(*text) : *text != *pattern) {
            return false;
        }
    }
    return true;
}

bool ct_looks_like_log_line(ct_string line)
{
    static const char *const stamps[] = {"99:99:99", "9999-99-99 ", "9999-99-99T", "9.999999] "};
    for (size_t at = 0; at < line.size && at < LATEST_STAMP && !strchr(";\"", line.data[at]);
         at++) {
        for (size_t i = 0; i < CT_COUNT_OF(stamps); i++) {
            if (strlen(stamps[i]) <= line.size - at && has_shape(line.data + at, stamps[i])) {
                return true;
            }
        }
    }
    return false;
}

/* Counts the fields that are numbers, and the gaps between fields that are more than a single
 * space, such as a tab or a '|'. */
bool ct_looks_like_table_row(ct_string line)
{
    size_t numbers = 0;
    size_t wide_gaps = 0;
    while (line.size > 0) {
        size_t size = 0;
        while (size < line.size && !ct_is_blank(line.data[size]) && line.data[size] != '|') {
            size++;
        }
        numbers += ct_is_number((ct_string){line.data, size});
        size_t end = size;
        while (end < line.size && (ct_is_blank(line.data[end]) || line.data[end] == '|')) {
            end++;
        }
        wide_gaps += end > size + 1 || (end > size && line.data[size] != ' ');
        line = ct_after(line, end);
    }
    return numbers >= 3 || (numbers >= 1 && wide_gaps >= 2);
}

bool ct_looks_like_text(ct_string head)
{
    size_t controls = 0;
    for (size_t i = 0; i < head.size; i++) {
        unsigned char byte = (unsigned char)head.data[i];
        controls += byte < '\t' || (byte > '\r' && byte < ' ');
    }
    return controls <= head.size / 32;
}

static size_t count_separators(ct_string line)
{
    size_t count = 0;
    for (size_t i = 0; i < line.size; i++) {
        count += line.data[i] == ';' || line.data[i] == ',';
    }
    return count;
}

/* Goes by what more than half of the lines look like. A line counts as a table's row if it has
 * columns of numbers, or as many commas and semicolons as the first line. */
static const char *guess_lines(ct_string text)
{
    size_t lines = 0;
    size_t logged = 0;
    size_t rows = 0;
    size_t separators = 0; /* of the first line */
    while (text.size > 0) {
        ct_string line;
        ct_take_until(&text, '\n', &line);
        line = ct_trimmed_line(line);
        separators = lines == 0 ? count_separators(line) : separators;
        bool is_like_first = lines > 0 && separators > 0 && count_separators(line) == separators;
        lines += line.size > 0;
        logged += ct_looks_like_log_line(line);
        rows += is_like_first || ct_looks_like_table_row(line);
    }
    if (2 * logged > lines) {
        return "a log";
    }
    return 2 * rows > lines ? "a table" : "text of an unknown kind";
}

static const char *guess_text(ct_string text)
{
    size_t at = 0;
    while (at < text.size && (unsigned char)text.data[at] <= ' ') {
        at++;
    }
    if (at == text.size) {
        return "blank";
    }
    if (text.data[at] == '{' || (text.data[at] == '[' && !ct_looks_like_log_line(text))) {
        return "JSON of an unknown kind";
    }
    return text.data[at] == '<' ? "XML or HTML" : guess_lines(text);
}

/* Its ASCII characters have a NUL each, always on the same side. */
static bool looks_like_utf16(ct_string head)
{
    size_t size = head.size < 16 ? head.size : 16;
    size_t alternations = 0;
    for (size_t i = 1; i < size; i++) {
        alternations += (head.data[i] == '\0') != (head.data[i - 1] == '\0');
    }
    return size > 4 && alternations == size - 1;
}

const char *ct_guess_content(ct_string head, ct_string text_head)
{
    const char *known = ct_foreign_content(head, text_head);
    if (known) {
        return known;
    }
    if (looks_like_utf16(head)) {
        return "UTF-16 text without a byte-order mark (`iconv` converts it)";
    }
    return ct_looks_like_text(text_head) ? guess_text(text_head) : "binary data of an unknown kind";
}
