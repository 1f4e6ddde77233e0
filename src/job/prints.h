/* The fingerprints by which job/duplicates.h compares threads. */
#ifndef CT_JOB_PRINTS_H
#define CT_JOB_PRINTS_H

#include "job/scan.h"

/* A thread's fingerprint. It has no pointer and no padding, so it can travel. */
typedef struct ct_print {
    uint64_t input;
    uint64_t ids; /* the pid and the tid */
    uint64_t host;
    uint64_t step; /* of its clock, in nanoseconds */

    /* Hashes of what the file says, or 0 where it says nothing. */
    uint64_t host_name;
    uint64_t rank;
    uint64_t identity;
    uint64_t format;
    uint64_t source;
    uint64_t selection;
    uint64_t weight;

    /* Hashes of its calls, which hold across formats, units and merges. */
    uint64_t paths;   /* of each path's self time; they add up as the profiles do */
    uint64_t calls;   /* of their names and times; in a profile, the same as `paths` */
    uint64_t args;    /* 0 if there are none */
    uint64_t opening; /* of the first call's name and start */

    int64_t first; /* start, in nanoseconds */
    int64_t last;  /* end */
    uint32_t count;
    uint32_t unfinished;
    uint16_t is_read; /* else it has nothing from `paths` on */
    uint16_t is_profile;
    uint16_t is_own_format;
    uint16_t is_odd; /* it may be part of a thread whose `calls` differ */
} ct_print;

/* Appends a ct_print for each thread of a piece. With `reads_all` it loads the piece, and every
 * print has its calls. */
ct_status ct_take_prints(const ct_scanned *scanned, bool reads_all, ct_buffer *prints,
                         ct_error *error);

/* Drops those of one input. */
void ct_forget_prints(ct_buffer *prints, size_t input);

#endif
