/* Reading and writing gzip (RFC 1952) as streams.
 *
 * A gzip file is a series of *members*, each a header, a deflate stream and a checksum. We write a
 * member for each 512 KiB of plain bytes, so that several threads can compress at once. The header
 * of each has an extra field, its *label*, which other readers pass over:
 *
 *     'C', 'T', u16 9, u32 size of the whole member, u32 size inflated, u8 1 if more members follow
 *
 * The sizes let a reader find the members without inflating them. The last byte shows a cut that
 * falls between two members, which gzip alone cannot.
 *
 * Terms:
 *   - A *source* gives bytes and a *sink* takes them (core/io/stream.h).
 *   - *Plain* bytes are the uncompressed ones. */
#ifndef CT_CORE_IO_GZIP_H
#define CT_CORE_IO_GZIP_H

#include "core/io/stream.h"

enum {
    /* Sixteen of deflate's windows, so that starting afresh costs little compression. */
    CT_MEMBER_PLAIN_SIZE = 512 << 10,
    CT_MEMBER_HEADER_SIZE = 25,
    CT_MEMBER_TRAILER_SIZE = 8
};

typedef struct ct_member_label {
    uint32_t size;
    uint32_t plain_size;
    bool is_followed;
} ct_member_label;

/* False unless the bytes begin with one of our headers, with sizes that we could have written. */
bool ct_get_member_label(const uint8_t *bytes, size_t size, ct_member_label *label);

/* Whether data is gzip. `head` is its first two bytes or more, or all of it if it is shorter. */
bool ct_is_gzip(ct_string head);

/* Makes `*plain` a source of the bytes that `gzipped` inflates to, through any number of members.
 * `*plain` is NULL after a failure.
 *
 * A read gives all the bytes before a fault and then fails, as does every later one: with
 * CT_ERR_TRUNCATED if the data is cut short, and with CT_ERR_CORRUPT if it is damaged. A checksum
 * follows its bytes, so they are proved only once the source has been read to its end. Zeros
 * between members are damage too, but are reported only after all that follows them. */
ct_status ct_gzip_source_open(ct_source **plain, ct_source *gzipped, ct_heap *heap,
                              ct_error *error);

/* Accepts NULL. */
void ct_gzip_source_close(ct_source *plain);

/* Makes `*plain` a sink that compresses to `gzipped`, or NULL after a failure. `level` is 1 to 9,
 * or 0 for the default. The result depends neither on `threads` nor on the sizes of the writes. */
ct_status ct_gzip_sink_open(ct_sink **plain, ct_sink *gzipped, int level, unsigned threads,
                            ct_heap *heap, ct_error *error);

/* Ends the stream if `status`, the result of writing it, is CT_OK. Frees the sink, which may be
 * NULL, and returns the first failure. */
ct_status ct_gzip_sink_close(ct_sink *plain, ct_status status, ct_error *error);

/* CT_ERR_ARGUMENT for a level of compression outside 0 to 9. */
ct_status ct_check_level(int level, ct_error *error);

#endif
