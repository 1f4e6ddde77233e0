/* What the writers of events share. */
#ifndef CT_FORMATS_EVENTS_WRITING_H
#define CT_FORMATS_EVENTS_WRITING_H

#include "convert/export/exporter.h"
#include "convert/export/queue.h"
#include "convert/formats/events/event.h"
#include "core/base/units.h"
#include "text/escape.h"
#include "text/number.h"

/* Whether each event needs CT_EVENT_DEPTH: times alone may not say how the thread nests, or a
 * reader may doubt them. A stored number is written as 10^exponent seconds. */
static inline bool ct_needs_depths(const ct_exporter *exporter, const ct_thread *thread,
                                   int exponent)
{
    const ct_thread_facts *facts = &exporter->source->facts[ct_thread_position(thread)];
    uint64_t longest =
        CT_LONGEST_CALL_SECONDS * ct_ten_to_the((unsigned)(exponent < -9 ? 9 : -exponent));
    return thread->node_count > 0 && (facts->shortest == 0 || facts->longest >= longest);
}

/* `exponent` takes the args that are times to the file's unit, as it does the others. */
static inline void ct_write_event_value(ct_writer *out, const ct_spellings *json,
                                        const ct_node *node, ct_raw_arg arg, int exponent)
{
    if (arg.type == CT_STRING) {
        ct_write_spelled(out, json, (uint32_t)arg.bits);
    } else if (arg.type != CT_U64) {
        ct_value value;
        ct_view_value(json->strings, arg, &value);
        ct_write_json_value(out, &value);
    } else if (exponent != 0 && ct_is_event_time(json->strings[arg.key], node->flags & CT_MARK)) {
        ct_write_time(out, arg.bits, 0, exponent);
    } else {
        ct_write_u64(out, arg.bits);
    }
}

#endif
