# The layers, lowest first. Each uses only those before it.
set(layers base io text format record store query report convert job)

list(TRANSFORM layers APPEND "/*.c" OUTPUT_VARIABLE patterns)
file(GLOB_RECURSE library_sources CONFIGURE_DEPENDS ${patterns})

add_library(calltree STATIC ${library_sources})
add_library(calltree::calltree ALIAS calltree)
calltree_configure(calltree)
target_include_directories(calltree
  PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
         $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>
  PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(calltree PRIVATE ZLIB::ZLIB Threads::Threads m)
target_compile_definitions(calltree PRIVATE $<$<BOOL:${CALLTREE_PORTABLE}>:CT_PORTABLE>)

# Profilers are often preloaded shared objects, which should not export their copy of the library.
set_target_properties(calltree PROPERTIES
  POSITION_INDEPENDENT_CODE ON
  C_VISIBILITY_PRESET hidden
  ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

# All of the command but its main(), since calltree-mpi uses some of it too.
file(GLOB command_sources CONFIGURE_DEPENDS cli/*.c)
list(FILTER command_sources EXCLUDE REGEX "/main\\.c$")
add_library(calltree_cli STATIC ${command_sources})
calltree_configure(calltree_cli)
target_include_directories(calltree_cli PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(calltree_cli PUBLIC calltree)

add_executable(calltree_command cli/main.c)
calltree_configure(calltree_command)
target_link_libraries(calltree_command PRIVATE calltree_cli)
set_target_properties(calltree_command PROPERTIES
  OUTPUT_NAME calltree
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

# A layer that needs more than its C files, or a target of its own, says so in its own folder.
foreach(layer IN LISTS layers ITEMS cli mpi profiler)
  include(${CMAKE_CURRENT_SOURCE_DIR}/${layer}/build.cmake OPTIONAL)
endforeach()

set(isal_library "${isal_library}" PARENT_SCOPE) # for the install rules

if(BUILD_SHARED_LIBS)
  include(package/shared.cmake)
endif()
