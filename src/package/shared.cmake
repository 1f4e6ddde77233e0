# libcalltree.so, for other languages. The command, the tests and calltree::calltree keep to the
# archive, whose symbols are all hidden, so the sources are compiled a second time.
file(GLOB public_headers CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}/include
     ${PROJECT_SOURCE_DIR}/include/calltree/*.h)
list(FILTER public_headers EXCLUDE REGEX "/(mpi|profiler)\\.h$")
list(TRANSFORM public_headers REPLACE "(.+)" "#include <\\1>\n")
list(JOIN public_headers "" includes)

# Each source first meets the public functions here, where they are declared visible.
set(exports ${CMAKE_CURRENT_BINARY_DIR}/exports.h)
file(GENERATE OUTPUT ${exports} CONTENT "#include \"core/base/linux.h\"
#pragma GCC visibility push(default)
${includes}#pragma GCC visibility pop
")

add_library(calltree_shared SHARED ${core_sources} ${upper_sources})
add_library(calltree::shared ALIAS calltree_shared)
calltree_configure(calltree_shared)
target_compile_options(calltree_shared PRIVATE -include ${exports})
target_compile_definitions(calltree_shared PRIVATE $<TARGET_PROPERTY:calltree,COMPILE_DEFINITIONS>)
target_include_directories(calltree_shared
  PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
         $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>
  PRIVATE $<TARGET_PROPERTY:calltree,INCLUDE_DIRECTORIES>)
target_link_libraries(calltree_shared PRIVATE ${isal_library} ZLIB::ZLIB Threads::Threads m)

# Options structs grow from one minor release to the next, so each has a name of its own.
set_target_properties(calltree_shared PROPERTIES
  OUTPUT_NAME calltree
  EXPORT_NAME shared
  VERSION ${PROJECT_VERSION}
  SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR}
  C_VISIBILITY_PRESET hidden
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
