#include "profiler/host.h"

#include <stdio.h>
#include <unistd.h>

CT_PER_THREAD volatile uintptr_t ct_thread_activity;

void ct_shield_raise(ct_shield *shield)
{
    ct_block_signals(&shield->signals, ct_thread_activity != CT_IN_SHIELD);
    shield->host = ct_shield_host();
    shield->activity = ct_thread_activity;
    ct_thread_activity = CT_IN_SHIELD;
}

void ct_shield_lower(const ct_shield *shield)
{
    ct_thread_activity = shield->activity;
    ct_restore_host(shield->host);
    ct_unblock_signals(&shield->signals);
}

void ct_profiler_complain(const char *message)
{
    char line[sizeof(ct_error) + 32];
    int size = snprintf(line, sizeof line, "calltree profiler: %s\n", message);

    /* The program may have closed stdio's stream, or be inside it. */
    if (size < 0 || write(STDERR_FILENO, line, strlen(line)) < 0) {
        return;
    }
}
