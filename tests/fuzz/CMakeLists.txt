# NAME_fuzz.c is the target NAME. It is always built as the ordinary test fuzz/NAME, and with
# CALLTREE_FUZZ also as the libFuzzer program NAME_fuzz. run.sh shows the flags that go with that.
option(CALLTREE_FUZZ "Build the fuzz targets with libFuzzer, which needs Clang" OFF)

add_library(fuzz_checks OBJECT checks.c)
add_library(fuzz_replay OBJECT replay.c)
add_library(fuzz_entry OBJECT entry.c)
foreach(part fuzz_checks fuzz_replay fuzz_entry)
  calltree_configure(${part})
  target_link_libraries(${part} PUBLIC test_support)
endforeach()

file(GLOB sources CONFIGURE_DEPENDS *_fuzz.c)
foreach(source IN LISTS sources)
  get_filename_component(program ${source} NAME_WE)
  string(REGEX REPLACE "_fuzz$" "" name ${program})
  add_library(${program}_target OBJECT ${source})
  calltree_configure(${program}_target)
  target_link_libraries(${program}_target PUBLIC test_support)

  add_executable(fuzz_${name}_test)
  target_link_libraries(fuzz_${name}_test PRIVATE ${program}_target fuzz_replay fuzz_checks)
  add_test(NAME fuzz/${name} COMMAND fuzz_${name}_test ${name})
  set_tests_properties(fuzz/${name} PROPERTIES SKIP_RETURN_CODE ${skip_status} TIMEOUT 600)

  if(CALLTREE_FUZZ)
    add_executable(${program})
    target_link_libraries(${program} PRIVATE ${program}_target fuzz_entry fuzz_checks)
    target_link_options(${program} PRIVATE -fsanitize=fuzzer)
  endif()
endforeach()
