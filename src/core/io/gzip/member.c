
#include "core/base/bytes.h"
#include "core/io/gzip.h"

/* No time, name or system is recorded, so equal input gives equal bytes everywhere. */
static const uint8_t opening[] = {
    0x1f, 0x8b, 8, 4, /* gzip, deflate, with an extra field */
    0,    0,    0, 0, /* no time */
    0,    255,        /* no hint of the level, an unknown system */
    13,   0,          /* the size of the extra field */
    'C',  'T',  9, 0,
};

bool ct_is_gzip(ct_string head)
{
    return head.size > 0 && memcmp(head.data, opening, ct_size_min(head.size, 2)) == 0;
}

void ct_put_member_header(uint8_t *at, ct_member_label label)
{
    at = ct_put_bytes(at, opening, sizeof opening);
    at = ct_put_u32(at, label.size);
    at = ct_put_u32(at, label.plain_size);
    *at = label.is_followed;
}

bool ct_get_member_label(const uint8_t *bytes, size_t size, ct_member_label *label)
{
    if (size < CT_MEMBER_HEADER_SIZE || memcmp(bytes, opening, sizeof opening) != 0) {
        return false;
    }
    const uint8_t *fields = bytes + sizeof opening;
    *label = (ct_member_label){ct_get_u32(fields), ct_get_u32(fields + 4), fields[8] == 1};
    return label->size >= CT_MEMBER_HEADER_SIZE + CT_MEMBER_TRAILER_SIZE &&
           label->size <= 2 * CT_MEMBER_PLAIN_SIZE && label->plain_size <= CT_MEMBER_PLAIN_SIZE;
}
