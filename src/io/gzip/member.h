/* The members that we write. Each is ordinary gzip (RFC 1952) with an extra field, its label:
 *
 *     'C', 'T', u16 9, u32 size of the whole member, u32 size inflated, u8 1 if more members follow
 *
 * The sizes let a reader find the members without inflating them. The last byte shows a cut that
 * falls between two members, which gzip alone cannot. */
#ifndef CT_IO_GZIP_MEMBER_H
#define CT_IO_GZIP_MEMBER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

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

void ct_put_member_header(uint8_t *at, ct_member_label label);

/* False unless the bytes begin with one of our headers, with sizes that we could have written. */
bool ct_get_member_label(const uint8_t *bytes, size_t size, ct_member_label *label);

#endif
