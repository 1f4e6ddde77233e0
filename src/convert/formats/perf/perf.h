/* The text that `perf script` prints: for each sample a header, and its frames, innermost first.
 * Its -F option can leave out nearly any field.
 *
 *     dd 29776/29776 [001] 666709.771979:   10101010 cpu-clock:
 *               414b3b fsnotify+0x1b ([kernel.kallsyms])
 */
#ifndef CT_FORMATS_PERF_PERF_H
#define CT_FORMATS_PERF_PERF_H

#include "convert/formats/formats.h"

typedef struct ct_perf_header {
    ct_string command;
    ct_thread_key thread; /* where there is one id, it is the pid too */
    bool has_time;
    bool has_period;
    uint64_t period;
    ct_string event; /* without its colon; may be empty */
    ct_string rest;  /* a tracepoint's text, or the only frame, with the blanks before it */
} ct_perf_header;

typedef struct ct_perf_frame {
    ct_string address;
    ct_string symbol; /* without its offset; empty if it is not known */
    ct_string module; /* without its folder; likewise */
    bool has_module;
} ct_perf_frame;

/* Each gives false if the line is something else. A header comes with the blanks before it, since
 * widths tell its fields apart, and a frame without. */
bool ct_perf_parse_header(ct_string line, ct_perf_header *header);
bool ct_perf_parse_frame(ct_string line, ct_perf_frame *frame);

/* The frame that a sample without a stack has in its header. */
bool ct_perf_parse_own_frame(const ct_perf_header *header, ct_perf_frame *frame);

/* The text from the last address that is padded as perf pads them, or "". An earlier one is that of
 * the data. */
ct_string ct_perf_find_frame(ct_string text);

/* A line up to what may follow the frames: an instruction, registers or a branch's target. */
ct_string ct_perf_without_notes(ct_string line);

/* "cycles" for "cycles:ppp", but "sched:sched_switch" as it is. */
ct_string ct_perf_bare_event(ct_string event);

/* A processor with several kinds of core has an event for each, such as "cpu_atom/cycles/P". This
 * gives "cycles" and "P", and is false for any other event. */
bool ct_perf_event_of_core(ct_string event, ct_string *name, ct_string *modifiers);

#endif
