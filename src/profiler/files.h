/* Where recordings go. */
#ifndef CT_PROFILER_FILES_H
#define CT_PROFILER_FILES_H

#include "core/record/journal/notes.h"
#include "profiler/request.h"

/* The files of one recording. */
typedef struct ct_files {
    ct_file_name output;
    ct_file_name journal;
    void *hold; /* keeps the journal locked, which tells other processes that it is in use */
} ct_files;

/* Names the output, and gives the builder a journal under a name that is free. */
ct_status ct_files_open(ct_files *files, const ct_request *request, ct_builder *builder,
                        ct_error *error);
void ct_files_close(ct_files *files);

/* Outside `calltree record`: saves the journals that this process left when it called exec. */
void ct_save_earlier_programs(const ct_request *request);

/* Under `calltree record`: notes in those journals that their programs have ended now. */
void ct_end_earlier_programs(const ct_request *request);

/* Under `calltree record`: maps the notes of its CT_RUN_JOURNAL, or gives NULL. */
ct_notes *ct_map_run_notes(const ct_request *request);

#endif
