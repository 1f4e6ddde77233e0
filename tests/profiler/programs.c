#include "profiler/programs.h"

#include <stdlib.h>

const char *profiler_flags(void)
{
    return text_of("-I'%s' '%s' '%s' " PROFILER_LINK_FLAGS, source_path("include"),
                   build_path("libcalltree-profiler.a"), build_path("libcalltree.a"));
}

void compile(const char *compiler, const char *source, const char *rest)
{
    require_program(text_of("%.*s", (int)strcspn(compiler, " "), compiler));
    output_of("%s -w -pthread -I'%s' -x %s '%s' -x none %s", compiler, source_path("include"),
              strstr(source, ".cpp") ? "c++" : "c", fixture_path(text_of("programs/%s.in", source)),
              rest);
}

void instrument(const char *name)
{
    compile("cc -finstrument-functions", text_of("%s.c", name), text_of("-o %s", name));
}

/* Runs an awk program on the rows of a report, whose cells it finds as $at["title"]. */
static const char *ask_report(const char *file, const char *options, const char *program)
{
    return output_of("calltree report %s %s --format csv | tr -d '\\r' | awk -F, "
                     "'NR == 1 { for (i = 1; i <= NF; i++) at[$i] = i; next } %s",
                     file, options, program);
}

const char *paths_in(const char *file)
{
    return ask_report(file, "",
                      "{ depth = $at[\"depth\"]; "
                      "path[depth] = (depth > 1 ? path[depth - 1] \"/\" : \"\") $at[\"name\"]; "
                      "print path[depth], $at[\"calls\"] }' | LC_ALL=C sort | "
                      "awk '{ printf \"%s%s\", (NR > 1 ? \", \" : \"\"), $0 }'");
}

uint64_t figure_of(const char *file, const char *name, const char *column)
{
    const char *program = text_of("$at[\"name\"] == \"%s\" { print $at[\"%s\"] }'", name, column);
    return strtoull(ask_report(file, "--flat", program), NULL, 10);
}

uint64_t count_in(const char *file, const char *member)
{
    const char *key = text_of("\"%s\": ", member);
    const char *found = strstr(output_of("calltree info --json %s", file), key);
    return found ? strtoull(found + strlen(key), NULL, 10) : 0;
}
