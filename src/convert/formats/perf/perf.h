/* Parses the text that Linux's `perf script` prints. A *sample* is the call stack of a thread at
 * one moment. It has a *header* line, and then a line for each *frame* (a function on the stack),
 * innermost first. perf's option -F can leave out nearly any field.
 *
 *     command  pid/tid    cpu        time          period  event
 *     dd 29776/29776 [001] 666709.771979:   10101010 cpu-clock:
 *               414b3b fsnotify+0x1b ([kernel.kallsyms])
 *              address  symbol        module
 *
 * The *event* is what perf counted, such as cycles. The *module* is the program or library that
 * holds the code. syntax.c takes single lines apart, and read.c makes a profile of them. */
#ifndef CT_FORMATS_PERF_PERF_H
#define CT_FORMATS_PERF_PERF_H

#include <calltree/calltree.h>

/* The strings of a header and of a frame point into the line. */
typedef struct ct_perf_header {
    ct_string command;
    ct_thread_key thread; /* if the line has only one id, that is both pid and tid */
    bool has_time;
    bool has_period;
    uint64_t period; /* how many events the sample stands for */
    ct_string event; /* without its colon; may be empty */
    ct_string rest;  /* the rest of the line, with its leading blanks */
} ct_perf_header;

typedef struct ct_perf_frame {
    ct_string address;
    ct_string symbol; /* without its offset; empty if it is not known */
    ct_string module; /* without its folder; empty if it is not known */
    bool has_module;  /* the line has that field, even if it says "[unknown]" */
} ct_perf_frame;

/* Each parses one line, and returns false if the line is something else. Pass a header with its
 * leading blanks, since the padding of a number tells which field it is: perf pads a period to
 * 10 columns, an id to fewer and an address to more. Pass a frame trimmed. */
bool ct_perf_parse_header(ct_string line, ct_perf_header *header);
bool ct_perf_parse_frame(ct_string line, ct_perf_frame *frame);

/* A sample that was recorded without a stack has a single frame, at the end of its header line.
 * This parses that frame from `header->rest`. Returns false if the rest is empty or other text,
 * such as a tracepoint's. */
bool ct_perf_parse_own_frame(const ct_perf_header *header, ct_perf_frame *frame);

/* Whether a header has a time or an event. One that has neither, such as "dd 29776", is weak
 * evidence, since any line that ends in a number parses as such a header. */
static inline bool ct_perf_is_full(const ct_perf_header *header)
{
    return header->has_time || header->event.size > 0;
}

/* Whether a line is a comment, or source code from -F srccode. It must be trimmed and not empty. */
bool ct_perf_is_comment(ct_string line);

/* Returns a trimmed line without its *notes*. Those are the extra fields that perf can print after
 * a frame: an instruction ("insn: ..."), registers ("ABI:...") or a branch's target ("=> ..."). */
ct_string ct_perf_without_notes(ct_string line);

/* Removes an event's modifiers: "cycles:ppp" gives "cycles", but "sched:sched_switch" stays whole.
 */
ct_string ct_perf_bare_event(ct_string event);

/* What the first lines of a file show. */
typedef struct ct_perf_evidence {
    size_t sure_lines;  /* lines with several signs of perf's, as ct_perf_examine() counts them */
    size_t other_lines; /* neither header nor frame */
    bool has_full_headers; /* ct_perf_is_full() holds for some header */
} ct_perf_evidence;

/* Counts the kinds of line in `head`, which is the first bytes of a file. */
ct_perf_evidence ct_perf_examine(ct_string head);

#endif
