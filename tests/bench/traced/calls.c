/* Makes as many nested calls as its argument says, for uftrace and the profiler to record.
 * It is built with -finstrument-functions and no optimization. After a second argument it skips
 * the handlers of exit. A third gives a count of children, which each make those calls too. */
#include <stdint.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    DEEPEST = 12,
    FUNCTION_COUNT = 6
};

typedef void function(unsigned depth);

static function parse, check, plan, solve, store, flush;
static function *const functions[FUNCTION_COUNT] = {parse, check, plan, solve, store, flush};
static unsigned long long calls_left;
static uint64_t random_state = 1;

__attribute__((no_instrument_function)) static unsigned next_random(unsigned limit)
{
    random_state = random_state * 6364136223846793005U + 1442695040888963407U;
    return (unsigned)(random_state >> 33) % limit;
}

__attribute__((no_instrument_function)) static void call_others(unsigned depth)
{
    for (unsigned count = next_random(4); count > 0 && depth < DEEPEST && calls_left > 0; count--) {
        calls_left--;
        functions[next_random(FUNCTION_COUNT)](depth + 1);
    }
}

static void parse(unsigned depth)
{
    call_others(depth);
}

static void check(unsigned depth)
{
    call_others(depth);
}

static void plan(unsigned depth)
{
    call_others(depth);
}

static void solve(unsigned depth)
{
    call_others(depth);
}

static void store(unsigned depth)
{
    call_others(depth);
}

static void flush(unsigned depth)
{
    call_others(depth);
}

int main(int argc, char **argv)
{
    calls_left = argc > 1 ? strtoull(argv[1], NULL, 10) : 1;
    calls_left -= calls_left > 0; /* main() is one */
    for (long forks = argc > 3 ? strtol(argv[3], NULL, 10) : 0; forks > 0 && fork() != 0; forks--) {
        wait(NULL);
    }
    while (calls_left > 0) {
        call_others(0);
    }
    if (argc > 2) {
        _Exit(0);
    }
    return 0;
}
