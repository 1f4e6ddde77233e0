find_path(CMOCKA_INCLUDE_DIR cmocka.h)
find_library(CMOCKA_LIBRARY cmocka)
if(NOT CMOCKA_INCLUDE_DIR OR NOT CMOCKA_LIBRARY)
  message(FATAL_ERROR "The tests need cmocka (libcmocka-dev on Debian and Ubuntu). "
                      "Install it, or configure with -DBUILD_TESTING=OFF.")
endif()

set(CALLTREE_SHARED_DIR ${PROJECT_SOURCE_DIR}/../shared CACHE PATH
    "Real samples and the reference serializer; tests that need them are skipped without")
set(CALLTREE_REFERENCE ${PROJECT_BINARY_DIR}/reference/reference CACHE FILEPATH
    "The reference serializer, which is built here if it is missing")
set(skip_status 77)

# A program passes if some of its cases are skipped, and ctest then lists those.
set(skip_list ${PROJECT_BINARY_DIR}/skipped.txt)
file(WRITE ${PROJECT_BINARY_DIR}/CTestCustom.cmake
  "set(CTEST_CUSTOM_PRE_TEST \"rm -f '${skip_list}'\")\n"
  "set(CTEST_CUSTOM_POST_TEST \"sh '${CMAKE_CURRENT_SOURCE_DIR}/support/skipped.sh' '${skip_list}'\")\n")

file(GLOB support_sources CONFIGURE_DEPENDS support/*.c)
add_library(test_support STATIC ${support_sources})
calltree_configure(test_support)
target_include_directories(test_support
  PUBLIC ${CMAKE_CURRENT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/src ${CMOCKA_INCLUDE_DIR})
target_link_libraries(test_support PUBLIC calltree_cli ${CMOCKA_LIBRARY} ZLIB::ZLIB Threads::Threads m)
target_compile_definitions(test_support PUBLIC $<$<BOOL:${CALLTREE_PORTABLE}>:CT_PORTABLE>)
set_property(SOURCE support/places.c PROPERTY COMPILE_DEFINITIONS
  SOURCE_DIR="${PROJECT_SOURCE_DIR}" BUILD_DIR="${PROJECT_BINARY_DIR}"
  SHARED_DIR="${CALLTREE_SHARED_DIR}" REFERENCE="${CALLTREE_REFERENCE}")

find_program(GXX g++)
if(GXX AND EXISTS ${CALLTREE_SHARED_DIR}/reference/build AND NOT EXISTS ${CALLTREE_REFERENCE})
  get_filename_component(reference_dir ${CALLTREE_REFERENCE} DIRECTORY)
  add_custom_command(OUTPUT ${CALLTREE_REFERENCE}
    COMMAND bash ${CALLTREE_SHARED_DIR}/reference/build ${reference_dir})
  add_custom_target(reference_serializer ALL DEPENDS ${CALLTREE_REFERENCE})
endif()

# FOLDER/NAME_test.c is the test FOLDER/NAME, built as FOLDER_NAME_test. Other C files in FOLDER
# are shared by its tests. A folder with a CMakeLists.txt of its own looks after itself.
function(add_test_folder folder)
  file(GLOB tests CONFIGURE_DEPENDS ${folder}/*_test.c)
  file(GLOB helpers CONFIGURE_DEPENDS ${folder}/*.c)
  list(FILTER helpers EXCLUDE REGEX "_test\\.c$")
  string(REPLACE "/" "_" prefix ${folder})
  set(libraries test_support)
  if(helpers)
    add_library(${prefix}_test_helpers STATIC ${helpers})
    calltree_configure(${prefix}_test_helpers)
    target_link_libraries(${prefix}_test_helpers PUBLIC test_support)
    set(libraries ${prefix}_test_helpers)
  endif()
  foreach(source IN LISTS tests)
    get_filename_component(program ${source} NAME_WE)
    string(REGEX REPLACE "_test$" "" name ${program})
    add_executable(${prefix}_${program} ${source})
    calltree_configure(${prefix}_${program})
    target_link_libraries(${prefix}_${program} PRIVATE ${libraries})
    add_test(NAME ${folder}/${name} COMMAND ${prefix}_${program})
    set_tests_properties(${folder}/${name} PROPERTIES SKIP_RETURN_CODE ${skip_status} TIMEOUT 600)
  endforeach()
endfunction()

file(GLOB entries RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} CONFIGURE_DEPENDS * core/*)
list(REMOVE_ITEM entries bench core fixtures support)
foreach(entry IN LISTS entries)
  if(EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/${entry}/CMakeLists.txt)
    add_subdirectory(${entry})
  elseif(IS_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}/${entry})
    add_test_folder(${entry})
  endif()
endforeach()

# The README's program compiles, and prints what its last line says.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/README.md)
file(READ ${PROJECT_SOURCE_DIR}/README.md readme)
string(REGEX MATCH "```c\n([^`]*/\\* Prints: ([^*]*) \\*/\n)```" readme "${readme}")
file(GENERATE OUTPUT readme.c CONTENT "${CMAKE_MATCH_1}")
add_executable(readme_program ${CMAKE_CURRENT_BINARY_DIR}/readme.c)
target_link_libraries(readme_program PRIVATE calltree::calltree)
add_test(NAME project/readme COMMAND readme_program)
set_tests_properties(project/readme PROPERTIES PASS_REGULAR_EXPRESSION "^${CMAKE_MATCH_2}\n$")

# Link options and the like that the support library needs.
include(support/build.cmake OPTIONAL)
