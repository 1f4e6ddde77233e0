# A project outside calltree, which gets the library in the way that WAY names.
cmake_minimum_required(VERSION 3.16)
project(consumer LANGUAGES C)

if(WAY STREQUAL "find_package")
  find_package(calltree 1.2 REQUIRED)
elseif(WAY STREQUAL "add_subdirectory")
  add_subdirectory(${FROM} calltree EXCLUDE_FROM_ALL)
else()
  include(FetchContent)
  FetchContent_Declare(calltree GIT_REPOSITORY ${FROM} GIT_TAG main)
  FetchContent_MakeAvailable(calltree)
endif()

set(LIBRARY calltree CACHE STRING "The target to link")
add_executable(consumer ${SOURCE})
target_link_libraries(consumer PRIVATE calltree::${LIBRARY})
