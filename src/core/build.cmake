# How single files of the core are compiled.
if(NOT CMAKE_C_COMPILER_ID MATCHES "GNU|Clang")
  return()
endif()

# Vectorizing joins neighbouring counters into one wide load, which then has to wait for the narrow
# stores of the call before to reach the cache.
set_property(SOURCE core/record/calls.c core/record/spans.c core/record/journal/replay.c
  APPEND PROPERTY COMPILE_OPTIONS -fno-tree-slp-vectorize)

# The rest keeps a program that only loads and saves under 200 kB, in a release build. A file's last
# option wins. -O3 would make loading and saving a tenth larger, and no faster.
function(calltree_release_option option)
  file(GLOB sources ${ARGN})
  set_property(SOURCE ${sources} APPEND PROPERTY COMPILE_OPTIONS $<$<CONFIG:Release>:${option}>)
endfunction()
calltree_release_option(-O2 ${core_sources})
calltree_release_option(-O3 core/record/calls.c core/record/journal/log.c)

# These files work on a whole file, thread or block at a time, so they are compiled for size.
set(cold_sources
  core/base/error.c core/base/machine.c core/base/scope.c core/base/workers.c
  core/format/lacks.c core/format/metadata.c core/format/parse.c core/format/piece.c core/io/*.c
  core/record/describe.c core/record/finish.c core/record/lifetime.c core/record/journal/notes.c
  core/store/*.c core/store/merge/planner.c core/store/merge/threads.c core/store/merge/units.c
  core/store/packed/contents.c core/store/packed/layout.c core/store/packed/load.c
  core/store/packed/output.c)
calltree_release_option(-Os ${cold_sources})

# Unwind tables would be a seventh of the program. They are kept for the code that records calls and
# walks trees, which a sampling profiler or a visitor's C++ exception may have to unwind through.
calltree_release_option(-fno-asynchronous-unwind-tables
  ${cold_sources} core/store/*/*.c
  core/record/journal/index.c core/record/journal/replay.c core/record/journal/spill.c)
