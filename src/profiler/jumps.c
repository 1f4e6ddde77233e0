/* Wrappers of the C library's functions that do not simply return: those that jump, switch to
 * another coroutine, exit at once, or vfork. Each tells the profiler, and then calls the real
 * function.
 *
 * profiler/stack.h finds the calls that were jumped out of, but only when the next one begins, and
 * not if they were inlined or lie on another stack. Seeing the jump itself ends them all on time.
 *
 * The preloaded library stands in for the C library's functions. The archive cannot, since a static
 * program would then have no others to call, so build.cmake has the linker wrap them. */
#undef _FORTIFY_SOURCE /* which would rename longjmp() */

#include "profiler/profiler.h"

#include <dlfcn.h>
#include <setjmp.h>
#include <stdlib.h>
#include <ucontext.h>
#include <unistd.h>

/* NOLINTBEGIN(bugprone-reserved-identifier,readability-inconsistent-declaration-parameter-name,
 * readability-redundant-declaration): the C library and the linker choose these names */

typedef void any_function(void);
typedef void jumper(jmp_buf target, int value);
typedef void exiter(int status);
typedef int swapper(ucontext_t *from, const ucontext_t *to);
typedef int switcher(const ucontext_t *to);

/* WRAPPER(f) is the name that our function must have, and WRAPPED(f) is the real one. */
#ifdef CT_PRELOADED

#define WRAPPER(name) name
#define WRAPPER_LINKAGE CT_EXPORTED
#define WRAPPED(name) find_wrapped(#name)

static const char *const names[] = {"longjmp",       "_longjmp",    "siglongjmp",
                                    "__longjmp_chk", "swapcontext", "setcontext",
                                    "vfork",         "_exit",       "_Exit"};
static any_function *_Atomic wrapped[CT_COUNT_OF(names)];

/* dlsym() is not safe in a signal handler, so it is asked before the program runs. */
__attribute__((constructor(101))) static void find_all_wrapped(void)
{
    for (size_t i = 0; i < CT_COUNT_OF(wrapped); i++) {
        any_function *function = NULL;
        *(void **)&function = dlsym(RTLD_NEXT, names[i]);
        wrapped[i] = function;
    }
}

/* Another library's constructor may come first. */
static any_function *find_wrapped(const char *name)
{
    size_t i = 0;
    while (strcmp(names[i], name) != 0) {
        i++;
    }
    if (!wrapped[i]) {
        find_all_wrapped();
    }
    return wrapped[i];
}

#else

#define WRAPPER(name) __wrap_##name
#define WRAPPER_LINKAGE __attribute__((weak)) /* the program may wrap one of them itself */
#define WRAPPED(name) ((any_function *)__real_##name)

jumper __real_longjmp, __real__longjmp, __real_siglongjmp, __real___longjmp_chk;
exiter __real__exit, __real__Exit;
swapper __real_swapcontext;
switcher __real_setcontext;
any_function __real_vfork;

#endif

WRAPPER_LINKAGE jumper WRAPPER(longjmp), WRAPPER(_longjmp), WRAPPER(siglongjmp),
    WRAPPER(__longjmp_chk);
WRAPPER_LINKAGE exiter WRAPPER(_exit), WRAPPER(_Exit);
WRAPPER_LINKAGE swapper WRAPPER(swapcontext);
WRAPPER_LINKAGE switcher WRAPPER(setcontext);

/* The profiler needs the stack pointer that the jump will restore. glibc scrambles the one that
 * setjmp() saves, by a rotation and a number from the thread's header, which are undone here. */
static _Noreturn void jump(any_function *real, jmp_buf target, int value)
{
#if defined(__x86_64__) && defined(__LP64__) && defined(__GLIBC__)

    /* Slot 6 of a jmp_buf is the stack pointer. glibc XORs it with the guard at %fs:0x30, and
     * then rotates it left by 17 bits. */
    uintptr_t guard = 0;
    __asm__("mov %%fs:0x30, %0" : "=r"(guard));
    uintptr_t saved = (uintptr_t)target->__jmpbuf[6];
    ct_before_longjmp((saved >> 17 | saved << 47) ^ guard);
#endif
    ((jumper *)real)(target, value);
    abort();
}

void WRAPPER(longjmp)(jmp_buf target, int value)
{
    jump(WRAPPED(longjmp), target, value);
}

void WRAPPER(_longjmp)(jmp_buf target, int value)
{
    jump(WRAPPED(_longjmp), target, value);
}

void WRAPPER(siglongjmp)(sigjmp_buf target, int value)
{
    jump(WRAPPED(siglongjmp), target, value);
}

#ifdef __GLIBC__

void WRAPPER(__longjmp_chk)(jmp_buf target, int value)
{
    jump(WRAPPED(__longjmp_chk), target, value);
}

int WRAPPER(swapcontext)(ucontext_t *from, const ucontext_t *to)
{
    ct_before_switch(true);
    return ((swapper *)WRAPPED(swapcontext))(from, to);
}

int WRAPPER(setcontext)(const ucontext_t *to)
{
    ct_before_switch(false);
    return ((switcher *)WRAPPED(setcontext))(to);
}

#endif

static _Noreturn void leave_process(any_function *real, int status)
{
    ct_session_note_exit();
    ((exiter *)real)(status);
    abort();
}

void WRAPPER(_exit)(int status)
{
    leave_process(WRAPPED(_exit), status);
}

void WRAPPER(_Exit)(int status)
{
    leave_process(WRAPPED(_Exit), status);
}

#if defined(__x86_64__) && defined(__LP64__)

any_function *ct_prepare_vfork(void);
WRAPPER_LINKAGE pid_t WRAPPER(vfork)(void);

__attribute__((used)) any_function *ct_prepare_vfork(void)
{
    ct_before_vfork();
    return WRAPPED(vfork);
}

/* vfork() returns twice on one stack, so its wrapper must leave no frame there. It calls
 * ct_prepare_vfork(), and jumps to the real function, which that returns. The push and the pop only
 * align the stack for the call. */
__attribute__((naked, no_stack_protector, no_profile_instrument_function)) pid_t
WRAPPER(vfork)(void)
{
    __asm__("push %rax\n"
            "call ct_prepare_vfork\n"
            "pop %rcx\n"
            "jmp *%rax\n");
}

#endif

/* NOLINTEND(bugprone-reserved-identifier,readability-inconsistent-declaration-parameter-name,
 * readability-redundant-declaration) */
