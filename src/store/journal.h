/* The journal as a container. It is only ever loaded; record/journal writes it. */
#ifndef CT_STORE_JOURNAL_H
#define CT_STORE_JOURNAL_H

#include "record/journal/layout.h"
#include "store/container.h"

ct_container_loader ct_load_journal;

#endif
