/* Knows other kinds of file by their first bytes. calltree reads none of these; the table only
 * lets an error say "it seems to be a zip archive" and what to do about it. */
#include "core/format/signatures.h"

#include "core/base/compiler.h"

#define LEGACY_PROFILE "a legacy CPU profile, not protobuf (`pprof -proto` converts it)"
#define LEGACY_TEXT "a legacy text profile, not protobuf (`pprof -proto` converts it)"
#define CPIO "a cpio archive (unpack it first)"
#define TAR "a tar archive (unpack it first)"
#define UTF32 "UTF-32 text (`iconv -f UTF-32 -t UTF-8` converts it)"

/* A file is of this kind if it has these `size` bytes at the offset `at`. */
typedef struct signature {
    size_t at;
    size_t size;
    const char *bytes;
    const char *meaning;
} signature;

static const signature signatures[] = {
    {0, 16, "\0\0\0\0\0\0\0\0\3\0\0\0\0\0\0\0", LEGACY_PROFILE},
    {0, 16, "\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\3", LEGACY_PROFILE},
    {0, 12, "\0\0\0\0\3\0\0\0\0\0\0\0", LEGACY_PROFILE},
    {0, 12, "\0\0\0\0\0\0\0\3\0\0\0\0", LEGACY_PROFILE},
    {0, 13, "heap profile:", LEGACY_TEXT},
    {0, 18, "goroutine profile:", LEGACY_TEXT},
    {0, 21, "threadcreate profile:", LEGACY_TEXT},
    {0, 14, "--- contention", LEGACY_TEXT},
    {0, 10, "--- mutex:", LEGACY_TEXT},
    {0, 11, "--- threadz", LEGACY_TEXT},
    {0, 9, "--- heapz", LEGACY_TEXT},
    {0, 18, "# callgrind format", "a callgrind or cachegrind profile"},
    {0, 13, "Flat profile:", "gprof's report"},
    {0, 9, "# tracer:", "an ftrace log"},
    {0, 8, "PERFILE2", "a perf.data recording (give calltree the output of `perf script`)"},
    {0, 7, "Ftrace!", "part of a uftrace recording (`uftrace dump --chrome` converts it)"},
    {0, 4, "\xff\xfe\0\0", UTF32},
    {0, 4, "\0\0\xfe\xff", UTF32},
    {0, 2, "\x1f\x8b", "gzipped twice"},
    {0, 4, "\x28\xb5\x2f\xfd", "zstd data (unpack it first)"},
    {0, 5, "\3757zXZ", "xz data (unpack it first)"},
    {4, 6, "1AY&SY", "bzip2 data (unpack it first)"},
    {0, 4, "PK\3\4", "a zip archive (unpack it first)"},
    {257, 6, "ustar\0", TAR},
    {257, 8, "ustar  \0", TAR},
    {0, 8, "!<arch>\n", "an ar archive"},
    {0, 6, "070701", CPIO},
    {0, 6, "070707", CPIO},
    {0, 4, "FLR\0", "a Java Flight Recorder file"},
    {0, 8, "gmon\1\0\0\0", "gprof's gmon.out"},
    {0, 4, "\177ELF", "a program"},
    {0, 15, "SQLite format 3", "an SQLite database"},
    {0, 4, "\x89PNG", "an image"},
    {0, 24, "version https://git-lfs.", "a Git LFS pointer, not the file itself"},
    {0, 18, "host,pid,tid,id,pa", "calltree's CSV, which it only writes"},
};

const char *ct_name_by_signature(ct_string start)
{
    for (size_t i = 0; i < CT_COUNT_OF(signatures); i++) {
        const signature *known = &signatures[i];
        if (start.size >= known->at + known->size &&
            memcmp(start.data + known->at, known->bytes, known->size) == 0) {
            return known->meaning;
        }
    }
    return NULL;
}
