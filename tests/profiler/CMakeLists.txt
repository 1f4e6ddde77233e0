# These tests run programs that are built here, with the example profiler in them.
if(NOT TARGET calltree_profiler OR CMAKE_CROSSCOMPILING)
  return()
endif()

add_executable(subject subject.c)
calltree_configure(subject)
target_compile_options(subject PRIVATE -finstrument-functions)
target_link_libraries(subject PRIVATE calltree_profiler_objects)
set_target_properties(subject PROPERTIES ENABLE_EXPORTS ON)

add_executable(profiler_test profiler_test.c)
calltree_configure(profiler_test)
target_link_libraries(profiler_test PRIVATE test_support)
add_dependencies(profiler_test subject word_count calltree_profiler)
add_test(NAME profiler/profiler COMMAND profiler_test)
set_tests_properties(profiler/profiler PROPERTIES SKIP_RETURN_CODE ${skip_status} TIMEOUT 600)

# A sanitizer must be the one to replace malloc(), and must be loaded first.
if(NOT CMAKE_C_FLAGS MATCHES "-fsanitize")
  add_executable(tracer tracer.c)
  calltree_configure(tracer)
  target_compile_definitions(tracer PRIVATE _GNU_SOURCE)
  target_compile_options(tracer PRIVATE -fno-builtin)
  target_link_libraries(tracer PRIVATE calltree Threads::Threads)
  add_dependencies(profiler_test tracer)
  target_compile_definitions(profiler_test PRIVATE CAN_INTERPOSE)
endif()
