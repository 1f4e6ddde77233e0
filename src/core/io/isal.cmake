# Looks for ISA-L, the faster of the two libraries behind core/io/deflate.h. Sets isal_library to its
# path, or to nothing if zlib is to do all the work.
set(isal_library "")
if(NOT CALLTREE_ISAL)
  return()
endif()

find_path(CALLTREE_ISAL_INCLUDE_DIR isa-l.h)
find_library(CALLTREE_ISAL_LIBRARY isal)
if(NOT CALLTREE_ISAL_INCLUDE_DIR OR NOT CALLTREE_ISAL_LIBRARY)
  message(STATUS "No ISA-L was found, so compressed files are read and written by zlib alone")
  return()
endif()

file(STRINGS ${CALLTREE_ISAL_INCLUDE_DIR}/isa-l.h isal_version
     REGEX "^#define ISAL_(MAJOR|MINOR|PATCH)_VERSION")
string(REGEX MATCHALL "[0-9]+" isal_version "${isal_version}")
list(JOIN isal_version "." isal_version)

include(CheckSymbolExists)
check_symbol_exists(__aarch64__ stddef.h CALLTREE_IS_AARCH64)
if(CALLTREE_IS_AARCH64 AND isal_version VERSION_LESS 2.32)
  message(STATUS "ISA-L ${isal_version} is left out: before 2.32 it has a serious bug on aarch64")
  return()
endif()

set(isal_library ${CALLTREE_ISAL_LIBRARY})
set_source_files_properties(core/io/deflate.c PROPERTIES
  COMPILE_DEFINITIONS CT_ISAL="${isal_version}"
  INCLUDE_DIRECTORIES ${CALLTREE_ISAL_INCLUDE_DIR})
