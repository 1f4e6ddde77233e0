/* Where things are. Each result is an absolute path. */
#ifndef TEST_SUPPORT_PLACES_H
#define TEST_SUPPORT_PLACES_H

const char *source_path(const char *relative);
const char *build_path(const char *relative);
const char *fixture_path(const char *name);

/* These skip the test if what they name is missing. */
const char *shared_path(const char *relative);
const char *reference_program(void);

#endif
