/* Included before anything else by the few files that have paths for Linux alone. Defining
 * CT_PORTABLE turns those paths off. */
#ifndef CT_CORE_BASE_LINUX_H
#define CT_CORE_BASE_LINUX_H

#if defined(__linux__) && !defined(CT_PORTABLE)
#define CT_USE_LINUX
#ifndef _GNU_SOURCE
/* NOLINTNEXTLINE(bugprone-reserved-identifier): the C library's own switch for Linux's calls */
#define _GNU_SOURCE
#endif
#endif

#endif
