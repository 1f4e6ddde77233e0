# The profiler, as objects to link into a program and as a library to preload.
add_library(calltree_profiler_objects OBJECT files.c hooks.c memory.c names.c)
calltree_configure(calltree_profiler_objects)
target_compile_definitions(calltree_profiler_objects PRIVATE _GNU_SOURCE)
target_link_libraries(calltree_profiler_objects
  PUBLIC calltree::calltree Threads::Threads ${CMAKE_DL_LIBS})
set_target_properties(calltree_profiler_objects PROPERTIES
  POSITION_INDEPENDENT_CODE ON C_VISIBILITY_PRESET hidden)

add_library(calltree_profiler SHARED)
target_link_libraries(calltree_profiler PRIVATE calltree_profiler_objects)
set_target_properties(calltree_profiler PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

# Something to profile. dladdr() knows only the functions that a program exports.
add_executable(word_count word_count.c)
calltree_configure(word_count)
target_compile_options(word_count PRIVATE -finstrument-functions)
target_link_libraries(word_count PRIVATE Threads::Threads)
set_target_properties(word_count PROPERTIES ENABLE_EXPORTS ON)
