/* Turning each of a timeline's threads from spans into nested calls. */
#ifndef CT_FORMATS_EVENTS_NESTING_H
#define CT_FORMATS_EVENTS_NESTING_H

#include "convert/formats/events/timeline.h"

/* A reader's last word on a thread. `sorted` is ct_spans_sort()'s; it may take entries out, and
 * must sort anew if it moves a span. False means that the heap refused. */
typedef bool ct_thread_reviser(void *context, ct_timeline_thread *thread, ct_buffer *sorted);

/* Follows ct_timeline_settle(), and leaves the builder ready to finish. `revise` may be NULL; with
 * several `threads` it runs for several of the timeline's threads at once. */
void ct_timeline_nest(ct_timeline *timeline, unsigned threads, ct_thread_reviser *revise,
                      void *context);

#endif
