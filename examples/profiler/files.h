/* The profiler's files: where they go, and how a journal becomes a tree. */
#ifndef PROFILER_FILES_H
#define PROFILER_FILES_H

#include <calltree/record.h>

/* Reads the environment, the first time that it is called. */
void choose_paths(void);

/* Tells the programs that this process starts where to write, and that they are not the first. */
void claim_paths(void);

/* Gives the builder a journal under a name that is free. False if it has none. */
bool open_journal(ct_builder *builder);

/* Saves the builder's tree. Where a thread may be stuck inside the builder, `is_idle` is false and
 * only the journal is read. */
void save_profile(ct_builder *builder, bool has_journal, bool is_idle, uint64_t end_time);

/* Saves the journals that this process left behind when it called exec. */
void save_earlier_programs(void);

#endif
