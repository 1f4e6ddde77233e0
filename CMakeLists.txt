cmake_minimum_required(VERSION 3.16)

# The public header is the one place that holds the version.
file(STRINGS include/calltree/calltree.h version_lines REGEX "^#define CT_VERSION_")
string(REGEX MATCHALL "[0-9]+" version_parts "${version_lines}")
list(JOIN version_parts "." version)

project(calltree VERSION ${version} LANGUAGES C
        DESCRIPTION "Saves, loads and converts profiler call trees")

string(COMPARE EQUAL "${CMAKE_SOURCE_DIR}" "${PROJECT_SOURCE_DIR}" calltree_is_top_level)
option(CALLTREE_BUILD_EXAMPLES "Build the examples" ${calltree_is_top_level})
option(CALLTREE_BUILD_BENCHMARKS "Build the benchmarks" OFF)
option(CALLTREE_INSTALL "Install the library, headers and command" ${calltree_is_top_level})
option(CALLTREE_ISAL "Inflate and deflate with ISA-L where it is found" ON)
option(CALLTREE_PORTABLE "Use no Linux-only speed-ups" OFF)
option(CALLTREE_WERROR "Treat warnings as errors" OFF)

if(calltree_is_top_level)
  option(BUILD_TESTING "Build the tests, which need cmocka" ON)
  if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "The kind of build" FORCE)
  endif()
endif()

include(GNUInstallDirs)
set(THREADS_PREFER_PTHREAD_FLAG ON)
find_package(Threads REQUIRED)
set(calltree_zlib_version 1.2.9) # the first with crc32_z()
find_package(ZLIB ${calltree_zlib_version} REQUIRED)

# The language, warnings and feature macros of every target here. None reaches a user's targets.
function(calltree_configure target)
  set_target_properties(${target} PROPERTIES
    C_STANDARD 11 C_STANDARD_REQUIRED ON C_EXTENSIONS OFF)
  target_compile_definitions(${target} PRIVATE _XOPEN_SOURCE=700 _FILE_OFFSET_BITS=64)
  if(CMAKE_C_COMPILER_ID MATCHES "GNU|Clang")
    target_compile_options(${target} PRIVATE
      -Wall -Wextra -Wpedantic -Wconversion -Wshadow -Wcast-qual -Wformat=2 -Wundef -Wvla
      -Wstrict-prototypes -Wmissing-prototypes -Wwrite-strings
      $<$<BOOL:${CALLTREE_WERROR}>:-Werror>)
    # A parent project with no build type would leave the library several times as slow.
    if(NOT CMAKE_C_FLAGS MATCHES "(^| )-O")
      target_compile_options(${target} BEFORE PRIVATE $<$<CONFIG:>:-O3>)
    endif()
  endif()
endfunction()

# A parent project compiles only what it links, unless it also installs calltree.
if(calltree_is_top_level OR CALLTREE_INSTALL)
  add_subdirectory(src)
else()
  add_subdirectory(src EXCLUDE_FROM_ALL)
endif()

if(CALLTREE_BUILD_EXAMPLES)
  add_subdirectory(examples)
endif()

if(calltree_is_top_level AND BUILD_TESTING)
  enable_testing()
  add_subdirectory(tests)
endif()

if(CALLTREE_BUILD_BENCHMARKS)
  add_subdirectory(tests/bench)
endif()

if(CALLTREE_INSTALL)
  include(src/package/install.cmake)
endif()
