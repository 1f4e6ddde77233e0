#include "io/input.h"

#include "base/error.h"
#include "io/file.h"
#include "io/os.h"

#include <errno.h>

enum {
    /* Reads of these sizes are the steps by which a file fills fresh memory. */
    LEAST_STRETCH = 128 << 10,
    LONGEST_STRETCH = 1 << 20
};

static ct_status read_input(ct_source *source, void *bytes, size_t size, size_t *got,
                            ct_error *error)
{
    const ct_input *input = (const ct_input *)source;
    if (input->has_size && size >= LEAST_STRETCH && size <= LONGEST_STRETCH) {
        ct_os_expect_pages(bytes, size);
    }
    *got = 0;
    while (*got < size) {
        ssize_t count = ct_os_read(input->descriptor, (uint8_t *)bytes + *got, size - *got);
        if (count > 0) {
            *got += (size_t)count;
        } else if (count == 0) {
            break;
        } else if (errno != EINTR) {
            return ct_fail_system(error, errno, "read");
        }
    }
    return CT_OK;
}

ct_status ct_input_open(ct_input *input, const char *path, ct_error *error)
{
    *input = (ct_input){.source.read = read_input};
    int inherited = ct_path_descriptor(path);
    if (inherited >= 0) {
        input->descriptor = ct_os_dup(inherited);
    } else {
        input->descriptor = ct_file_open(path, O_RDONLY, 0);
    }

    struct stat status;
    if (input->descriptor < 0 || ct_os_fstat(input->descriptor, &status) != 0) {
        return ct_fail_system(error, errno, "open");
    }
    if (S_ISDIR(status.st_mode)) {
        return ct_fail_system(error, EISDIR, "read a directory as a file");
    }

    /* Files under /proc claim a size of 0 and have content all the same. */
    input->has_size = S_ISREG(status.st_mode) && status.st_size > 0 &&
                      (inherited < 0 || ct_os_is_at(input->descriptor, 0));
    input->size = input->has_size ? (uint64_t)status.st_size : 0;
    return CT_OK;
}

void ct_input_close(ct_input *input)
{
    if (input->descriptor >= 0) {
        ct_os_close(input->descriptor); /* nothing that was read can be lost */
        input->descriptor = -1;
    }
}
