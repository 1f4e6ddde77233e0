/* Reading any bytes as JSON events by their layouts, and the general way. Both must agree. */
#include "fuzz/fuzz.h"
#include "support/both_ways.h"
#include "support/foreign_files.h"

#include <stdlib.h>

/* The input is read twice over, so that even a layout that it has only once is matched. */
void fuzz_one(const uint8_t *data, size_t size)
{
    static const char *const formats[] = {"dftracer", "chrome"};
    char *twice = malloc(2 * size + 1);
    fuzz_require(twice != NULL, "there is memory");
    for (size_t i = 0; i < 2 * size; i++) {
        twice[i] = (char)data[i % size];
    }
    for (size_t i = 0; i < 2 * CT_COUNT_OF(formats); i++) {
        ct_import_options options = {.format = formats[i / 2]};
        both_ways result = read_both_ways((ct_string){twice, 2 * size}, options, i % 2 == 1);
        fuzz_require(!result.difference, result.difference);
    }
    free(twice);
}

void fuzz_seeds(void)
{
    fuzz_add_seed(busy_dftracer());
    fuzz_add_seed(busy_chrome());
    fuzz_add_seed(quoted("{'ph':'X','ts':1,'dur':2,'args':{'a':{'b':1,'c':{'d':'e'}},'ret':3}}\n"));
    fuzz_add_fixtures("chrome/*");
    fuzz_add_fixtures("dftracer/[a-g]*.pfw");
    fuzz_add_seed(
        quoted("{'ph':'X','name':'a','pid':1,'tid':2,'ts':3.5,'dur':4,'args':{'ret':-1,'s':'x'}},\n"
               "{'ph':'X','name':7,'pid':4294967296,'tid':'2','ts':'5','dur':1e1,'args':{}},\n"
               "{'args':{'n':null,'b':true,'ct.flags':2},'id':'0x1','ts':9 ,'ph':'b','s':'g'}\n"));
}
