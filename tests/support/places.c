#include "support/places.h"

#include "support/test.h"

#include <unistd.h>

const char *source_path(const char *relative)
{
    return text_of("%s/%s", SOURCE_DIR, relative);
}

const char *build_path(const char *relative)
{
    return text_of("%s/%s", BUILD_DIR, relative);
}

const char *fixture_path(const char *name)
{
    return text_of("%s/tests/fixtures/%s", SOURCE_DIR, name);
}

static const char *require(const char *path)
{
    if (access(path, F_OK) != 0) {
        skip_without(path);
    }
    return path;
}

const char *shared_path(const char *relative)
{
    return require(text_of("%s/%s", SHARED_DIR, relative));
}

const char *reference_program(void)
{
    return require(REFERENCE);
}
