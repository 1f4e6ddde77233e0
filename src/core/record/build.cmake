# Vectorizing joins neighbouring counters into one wide load, which then has to wait for the narrow
# stores of the call before to reach the cache.
if(CMAKE_C_COMPILER_ID MATCHES "GNU|Clang")
  set_property(SOURCE core/record/calls.c core/record/spans.c core/record/journal/replay.c
    APPEND PROPERTY COMPILE_OPTIONS -fno-tree-slp-vectorize)
endif()
