#include "convert/events/names.h"

ct_name ct_name_of(ct_names *names, ct_string text)
{
    const ct_interned *string = NULL;
    ct_error cause;
    if (ct_builder_intern(names->builder, text, &string, &cause) != CT_OK) {
        ct_builder_keep_error(names->builder, &cause);
        names->has_failed = true;
        return CT_NAME_EMPTY;
    }
    return string->id;
}

void ct_names_fail_memory(ct_names *names)
{
    ct_error cause;
    ct_heap_fail(&names->builder->heap, &cause);
    ct_builder_keep_error(names->builder, &cause);
    names->has_failed = true;
}
