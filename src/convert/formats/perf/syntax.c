/* Takes apart single lines of the text that `perf script` prints: the header of a sample, and the
 * frames of its stack.
 *
 *     dd 29776/29776 [001] 666709.771979:   10101010 cpu-clock:
 *               414b3b fsnotify+0x1b ([kernel.kallsyms])
 *
 * The header here has a command, pid/tid, processor, time, period and event, but the user may leave
 * out any of them, and a command may hold spaces, digits and colons. So a header is not read from
 * left to right. The parser first finds the time or else the event, which end in colons. It reads
 * backwards from there for the thread, and forwards for the rest. Where a number could be an id, a
 * period or an address, the width that perf padded it to decides.
 *
 * The *event* is what perf counted, and the *period* is how many such events the sample stands
 * for. A *frame* is one function on the stack: an address, a symbol, and in parentheses the
 * *module* (the program or library). perf.h describes the public functions. */
#include "convert/formats/perf/perf.h"

#include "text/decimal.h"
#include "text/line.h"

enum {
    PERIOD_WIDTH = 10, /* perf pads a period to this, an id to less and an address to more */
    ADDRESS_WIDTH = 16,
    TIME_PLACES = 6, /* the decimal places of a time; with --ns there are 9 */
    MOST_WORDS = 16  /* how many words are searched for a header's time or event */
};

static ct_string between(const char *first, const char *end)
{
    return (ct_string){first, (size_t)(end - first)};
}

static const char *end_of(ct_string text)
{
    return text.data + text.size;
}

static bool is_all_of(ct_string text, const char *characters)
{
    for (size_t i = 0; i < text.size; i++) {
        if (!ct_is_one_of(text.data[i], characters)) {
            return false;
        }
    }
    return text.size > 0;
}

/* take_first() and take_last() take a word, and the blanks beside it, off one end of `text`. */
static ct_string take_first(ct_string *text)
{
    const char *at = text->data;
    while (at < end_of(*text) && !ct_is_blank(*at)) {
        at++;
    }
    ct_string word = between(text->data, at);
    *text = ct_trimmed_line(between(at, end_of(*text)));
    return word;
}

static ct_string take_last(ct_string *text)
{
    const char *at = end_of(*text);
    while (at > text->data && !ct_is_blank(at[-1])) {
        at--;
    }
    ct_string word = between(at, end_of(*text));
    *text = ct_without_final_blanks(between(text->data, at));
    return word;
}

static bool is_hex_digit(char c)
{
    return ct_is_digit(c) || (c >= 'a' && c <= 'f');
}

static bool is_address(ct_string word)
{
    size_t digits = 0;
    while (digits < word.size && is_hex_digit(word.data[digits])) {
        digits++;
    }
    return digits == word.size && digits > 0 && digits <= ADDRESS_WIDTH;
}

/* Finds where a frame begins in `text`, and returns the text from there on, or "". A frame begins
 * with a hexadecimal word that, with the blanks before it, is wider than ADDRESS_WIDTH. If there
 * are several, the last is taken, since an earlier one is the address of the data that the sample
 * touched. But the very last word of the text is taken only if there is no other. */
static ct_string from_padded_address(ct_string text)
{
    ct_string found = ct_str("");
    const char *field = text.data; /* where the blanks before the next word begin */
    for (ct_string rest = ct_trimmed_line(text); rest.size > 0;) {
        ct_string word = take_first(&rest);
        bool is_padded = between(field, end_of(word)).size > ADDRESS_WIDTH;
        if (is_padded && is_address(word) && (rest.size > 0 || found.size == 0)) {
            found = between(word.data, end_of(text));
        }
        field = end_of(word);
    }
    return found;
}

ct_string ct_perf_without_notes(ct_string line)
{
    static const char *const notes[] = {"ilen: ", "insn: ", "IPC: ", "ABI:", "=> "};
    for (ct_string rest = line; rest.size > 0; take_first(&rest)) {
        for (size_t i = 0; i < CT_COUNT_OF(notes); i++) {
            if (ct_string_starts_with(rest, ct_str(notes[i]))) {
                return ct_without_final_blanks(between(line.data, rest.data));
            }
        }
    }
    return line;
}

/* ---- Headers --------------------------------------------------------------------------------- */

/* perf prints -1 for a thread that has ended. */
static bool parse_id(ct_string word, uint32_t *id)
{
    uint64_t number = UINT32_MAX;
    bool is_id = ct_string_is(word, "-1") || (ct_parse_u64(word, &number) && number <= UINT32_MAX);
    *id = (uint32_t)number;
    return is_id;
}

static bool parse_thread(ct_string word, ct_thread_key *key)
{
    ct_string first;
    bool has_both = ct_take_until(&word, '/', &first);
    return parse_id(first, &key->pid) && parse_id(has_both ? word : first, &key->tid);
}

/* Sets the header's command and thread from its *task*, which is the part "COMMAND PID/TID [CPU]
 * MODE". MODE is letters such as K for the kernel. Any of the four may be absent, and a command
 * may hold spaces, so the words are taken from the right. Returns whether there is an id. */
static bool parse_task(ct_string text, ct_perf_header *header)
{
    text = ct_trimmed_line(text);
    header->command = text;
    ct_string word = take_last(&text);
    if (text.size > 0 && is_all_of(word, "KUHGgMESp")) {
        word = take_last(&text);
    }
    if (word.size > 2 && word.data[0] == '[' && word.data[word.size - 1] == ']' &&
        is_all_of((ct_string){word.data + 1, word.size - 2}, "-0123456789")) {
        header->command = text;
        word = take_last(&text);
    }
    if (!parse_thread(word, &header->thread)) {
        header->thread = (ct_thread_key){0};
        return false;
    }
    header->command = text;
    return true;
}

/* For a header with no time, in which the period follows the task directly. The last word is the
 * period if it is padded like one, and else part of the task. Returns whether an id or a period
 * was found. */
static bool parse_task_and_period(ct_string text, ct_perf_header *header)
{
    ct_string task = text;
    ct_string word = take_last(&task);
    /* The word with its padding, but without the one space that separates it from the task. */
    size_t width = between(end_of(task), end_of(word)).size - (task.size > 0);
    header->has_period = width >= PERIOD_WIDTH && ct_parse_u64(word, &header->period);
    return parse_task(header->has_period ? task : text, header) || header->has_period;
}

static bool ends_in_colon(ct_string word)
{
    return word.size > 1 && word.data[word.size - 1] == ':';
}

/* Reads "PERIOD EVENT:", either of which may be absent. `time_end` points just past the time's
 * colon, and `rest` is the same text without its leading blanks. */
static void parse_after_time(const char *time_end, ct_string rest, ct_perf_header *header)
{
    const char *end = end_of(rest);
    header->rest = between(time_end, end);
    ct_string word = take_first(&rest);
    ct_string next = rest;
    /* An address may be all decimal digits too. It is padded wider than a period, and no event
     * follows it. */
    bool may_be_address =
        between(time_end, end_of(word)).size > ADDRESS_WIDTH && !ends_in_colon(take_first(&next));
    header->has_period = !may_be_address && ct_parse_u64(word, &header->period);
    if (header->has_period) {
        header->rest = between(end_of(word), end);
        word = take_first(&rest);
    }
    if (ends_in_colon(word) || ct_string_starts_with(word, ct_str("PERF_RECORD_"))) {
        header->event = (ct_string){word.data, word.size - ends_in_colon(word)};
        header->rest = between(end_of(word), end);
    }
}

/* Whether `word`, which had a colon after it, is an event although no id or period precedes it. It
 * could as well be prose, such as "Warning: ...". So it must begin in lower case, and `rest` must
 * be empty or begin with a frame's padded address. */
static bool is_lone_event(ct_string word, ct_string rest)
{
    return word.data[0] >= 'a' && word.data[0] <= 'z' &&
           (rest.size == 0 ||
            from_padded_address(between(end_of(word) + 1, end_of(rest))).size == rest.size);
}

/* Looks for a time with at least six decimal places, such as "666709.771979:", and returns the
 * line from that word on. Without one, it returns the whole line. This passes over a command that
 * has words with colons of its own. */
static ct_string from_exact_time(ct_string line)
{
    ct_string rest = line;
    for (size_t words = 0; rest.size > 0 && words < MOST_WORDS; words++) {
        ct_string word = take_first(&rest);
        const char *point = ends_in_colon(word) ? memchr(word.data, '.', word.size) : NULL;
        if (point && end_of(word) - point > TIME_PLACES + 1 &&
            ct_is_number((ct_string){word.data, word.size - 1})) {
            return between(word.data, end_of(line));
        }
    }
    return line;
}

/* Looks for the word that divides the header, which is a time or an event and ends in a colon. The
 * search begins at the exact time, if there is one. A header with no such word can only be a task
 * and perhaps a period. */
bool ct_perf_parse_header(ct_string line, ct_perf_header *header)
{
    ct_string rest = from_exact_time(ct_trimmed_line(line));
    for (size_t words = 0; rest.size > 0 && words < MOST_WORDS; words++) {
        ct_string word = take_first(&rest);
        if (!ends_in_colon(word)) {
            continue;
        }
        ct_string before = ct_without_final_blanks(between(line.data, word.data));
        *header = (ct_perf_header){.event = ct_str("")};
        word.size--; /* drops the colon */
        if (memchr(word.data, '.', word.size) && ct_is_number(word)) {
            header->has_time = true;
            parse_task(before, header);
            parse_after_time(end_of(word) + 1, rest, header);
            return true;
        }
        if (parse_task_and_period(before, header) || is_lone_event(word, rest)) {
            header->event = word;
            header->rest = between(end_of(word) + 1, end_of(line));
            return true;
        }
    }
    *header = (ct_perf_header){.event = ct_str(""), .rest = ct_str("")};
    return parse_task_and_period(line, header);
}

bool ct_perf_parse_own_frame(const ct_perf_header *header, ct_perf_frame *frame)
{
    ct_string text = ct_perf_without_notes(ct_trimmed_line(header->rest));
    ct_string padded = from_padded_address(between(header->rest.data, end_of(text)));
    /* A tracepoint's text may begin with a hexadecimal word too. So a frame must have a module, or
     * else a padded address and a symbol. */
    return ct_perf_parse_frame(padded.size > 0 ? padded : text, frame) &&
           (frame->has_module || (padded.size > 0 && frame->symbol.size > 0));
}

ct_string ct_perf_bare_event(ct_string event)
{
    size_t at = event.size;
    while (at > 0 && event.data[at - 1] != ':') {
        at--;
    }
    /* Each of these letters is one of perf's modifiers, such as u for user mode. */
    bool has_modifiers =
        at > 1 && is_all_of(between(event.data + at, end_of(event)), "ukhIGHpPSDWebR");
    return has_modifiers ? (ct_string){event.data, at - 1} : event;
}

bool ct_perf_is_comment(ct_string line)
{
    ct_perf_header header;
    if (line.data[0] == '#' && (line.size == 1 || line.data[1] == ' ')) {
        /* A command's name may begin with "# " too, so a convincing header is no comment. */
        return !ct_perf_parse_header(line, &header) ||
               !(header.has_time || (header.has_period && header.event.size > 0));
    }
    /* Source code is printed after its line number, as in "|12 return 0;". */
    return line.size > 1 && line.data[0] == '|' && ct_is_digit(line.data[1]);
}

/* ---- Frames ---------------------------------------------------------------------------------- */

static ct_string if_known(ct_string name)
{
    return ct_string_is(name, "[unknown]") ? ct_str("") : name;
}

/* Gives "main" for "main+0x20". */
static ct_string without_offset(ct_string symbol)
{
    size_t at = symbol.size;
    while (at > 0 && is_hex_digit(symbol.data[at - 1])) {
        at--;
    }
    bool has_offset = at > 3 && memcmp(symbol.data + at - 3, "+0x", 3) == 0;
    return has_offset ? (ct_string){symbol.data, at - 3} : symbol;
}

/* Takes the module in parentheses off the end of `text`, if there is one. Symbols and paths have
 * parentheses of their own, as in "f(int) (/tmp/a.out (deleted))", so these are matched. */
static void take_module(ct_string *text, ct_perf_frame *frame)
{
    size_t at = text->size;
    size_t open = 0;
    /* If the text ends in ")", this moves `at` back to the matching "(". */
    while (at > 0 && (open > 0 || (at == text->size && text->data[at - 1] == ')'))) {
        at--;
        open += text->data[at] == ')';
        open -= text->data[at] == '(';
    }
    if (at == text->size || open > 0 || (at > 0 && text->data[at - 1] != ' ')) {
        return;
    }
    ct_string path = without_offset(between(text->data + at + 1, end_of(*text) - 1));
    ct_string symbol = ct_without_final_blanks((ct_string){text->data, at});
    bool is_inlined = ct_string_is(path, "inlined");

    /* The parentheses might instead be part of a C++ symbol. They hold a module if they hold a path
     * or a name in brackets. A module with no folder, such as a BPF program, is believed only if
     * the symbol has clearly ended before it: with an offset, as "[unknown]", or as the module's
     * own name. "(inlined)" stands in a module's place, but names none. */
    bool has_ended = without_offset(symbol).size < symbol.size || ct_string_equal(symbol, path) ||
                     ct_string_is(symbol, "[unknown]");
    frame->has_module =
        is_inlined || has_ended || path.data[0] == '[' || memchr(path.data, '/', path.size);
    *text = frame->has_module ? symbol : *text;
    /* The loop leaves what follows the last slash in `frame->module`. */
    while (frame->has_module && !is_inlined && path.size > 0) {
        ct_take_until(&path, '/', &frame->module);
    }
}

bool ct_perf_parse_frame(ct_string line, ct_perf_frame *frame)
{
    *frame = (ct_perf_frame){.address = take_first(&line), .module = ct_str("")};
    take_module(&line, frame);
    frame->symbol = if_known(without_offset(line));
    frame->module = if_known(frame->module);
    return is_address(frame->address);
}

/* ---- Telling perf's text from other text ----------------------------------------------------- */

/* Whether a frame has what neither prose nor a table would. */
static bool is_sure_frame(const ct_perf_frame *frame)
{
    return frame->has_module || (frame->address.size > 4 && frame->symbol.size > 0);
}

/* Whether a header is one that only perf would print. A log's lines may have a time and a word
 * with a colon too. So the header must name a tracepoint, such as "sched:sched_switch", or end in
 * a frame. */
static bool is_sure_header(const ct_perf_header *header)
{
    ct_perf_frame frame;
    bool is_tracepoint = header->has_time && memchr(header->event.data, ':', header->event.size);
    bool has_task = header->command.size > 0 || header->thread.tid != 0;
    if (!has_task && from_padded_address(header->rest).size == 0) {
        return false;
    }
    return is_tracepoint || (ct_perf_parse_own_frame(header, &frame) && is_sure_frame(&frame) &&
                             (frame.has_module || header->has_period || header->has_time));
}

ct_perf_evidence ct_perf_examine(ct_string head)
{
    char ending = ct_line_ending(head);
    /* The banner of `perf script --header` counts as one sure line. */
    ct_perf_evidence seen = {.sure_lines =
                                 ct_string_starts_with(head, ct_str("# ========\n# captured on"))};
    bool is_after_header = false;
    for (ct_string whole; head.size > 0;) {
        ct_take_until(&head, ending, &whole);
        ct_string line = ct_trimmed_line(whole);
        if (line.size == 0 || ct_perf_is_comment(line)) {
            continue;
        }
        ct_perf_header header;
        ct_perf_frame frame;
        bool has_tab = whole.data[0] == '\t';
        bool is_header = !has_tab && ct_perf_parse_header(ct_without_final_blanks(whole), &header);
        if (is_header) {
            seen.sure_lines += is_sure_header(&header);
            seen.has_full_headers |= ct_perf_is_full(&header);
        } else if (ct_perf_parse_frame(line, &frame) &&
                   (ct_is_blank(whole.data[0]) || frame.has_module)) {
            /* There are three signs of a frame, and any two convince. */
            bool is_padded = has_tab && from_padded_address(whole).data == frame.address.data;
            seen.sure_lines += is_after_header + is_padded + is_sure_frame(&frame) >= 2;
        } else {
            seen.other_lines += !ct_is_blank(whole.data[0]);
        }
        is_after_header = is_header;
    }
    return seen;
}
