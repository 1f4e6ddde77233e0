#include "convert/row.h"

#include "core/base/value.h"
#include "core/io/destination.h"
#include "text/slices.h"

/* Takes the next of a format's extensions off `list`. */
static bool next_extension(const char **list, ct_string *extension)
{
    *list += strspn(*list, " ");
    *extension = (ct_string){*list, strcspn(*list, " ")};
    *list += extension->size;
    return extension->size > 0;
}

bool ct_is_extension_of(const ct_format *format, const char *name)
{
    ct_string extension;
    for (const char *list = format->extensions; next_extension(&list, &extension);) {
        if (ct_string_is(ct_after(extension, 1), name)) {
            return true;
        }
    }
    return false;
}

size_t ct_extension_size(const ct_format *format, const char *path)
{
    size_t longest = 0;
    ct_string extension;
    for (const char *list = format->extensions; path && next_extension(&list, &extension);) {
        if (extension.size > longest && ct_string_ends_with(ct_path_without_gz(path), extension)) {
            longest = extension.size;
        }
    }
    return longest;
}

const char *ct_find_setting(const ct_setting *settings, size_t count, const char *name)
{
    for (size_t i = count; i-- > 0;) {
        if (strcmp(settings[i].name, name) == 0) {
            return settings[i].value ? settings[i].value : "";
        }
    }
    return NULL;
}
