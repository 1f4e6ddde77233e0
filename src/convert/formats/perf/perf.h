/* The text that `perf script` prints. Each sample has a header, and then its frames, innermost
 * first. The option -F can leave out nearly any field.
 *
 *     command  pid/tid    cpu        time          period  event
 *     dd 29776/29776 [001] 666709.771979:   10101010 cpu-clock:
 *               414b3b fsnotify+0x1b ([kernel.kallsyms])
 *              address  symbol        module
 *
 * syntax.c takes single lines apart, and read.c makes a profile of them. */
#ifndef CT_FORMATS_PERF_PERF_H
#define CT_FORMATS_PERF_PERF_H

#include <calltree/calltree.h>

/* The strings of a header and of a frame point into the line. */
typedef struct ct_perf_header {
    ct_string command;
    ct_thread_key thread; /* where there is one id, it is the pid too */
    bool has_time;
    bool has_period;
    uint64_t period; /* how many events the sample stands for */
    ct_string event; /* without its colon; may be empty */
    ct_string rest;  /* a tracepoint's text, or the only frame, with the blanks before it */
} ct_perf_header;

typedef struct ct_perf_frame {
    ct_string address;
    ct_string symbol; /* without its offset; empty if it is not known */
    ct_string module; /* without its folder; empty if it is not known */
    bool has_module;
} ct_perf_frame;

/* Each gives false if the line is something else. Pass a header with the blanks before it, since
 * widths tell its fields apart, and a frame without them. */
bool ct_perf_parse_header(ct_string line, ct_perf_header *header);
bool ct_perf_parse_frame(ct_string line, ct_perf_frame *frame);

/* A sample that was recorded without a stack has its one frame at the end of its header. */
bool ct_perf_parse_own_frame(const ct_perf_header *header, ct_perf_frame *frame);

/* A header that has neither a time nor an event could be any line that ends in a number. */
static inline bool ct_perf_is_full(const ct_perf_header *header)
{
    return header->has_time || header->event.size > 0;
}

/* Whether a trimmed line is a comment, or source code from -F srccode. */
bool ct_perf_is_comment(ct_string line);

/* Cuts off what may follow the frames: an instruction, registers or a branch's target. */
ct_string ct_perf_without_notes(ct_string line);

/* Gives "cycles" for "cycles:ppp", but "sched:sched_switch" as it is. */
ct_string ct_perf_bare_event(ct_string event);

/* What the first lines of a file show. */
typedef struct ct_perf_evidence {
    size_t sure_lines;  /* headers and frames that nothing but perf would print */
    size_t other_lines; /* neither header nor frame */
    bool has_full_headers;
} ct_perf_evidence;

ct_perf_evidence ct_perf_examine(ct_string head);

#endif
