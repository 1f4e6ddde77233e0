# The layers above the core, lowest first. Each uses only those before it.
set(upper_layers text query report convert job)

# What the library's objects and archives have in common. Profilers are often preloaded shared
# objects, which should not export their copy of the library.
function(calltree_configure_library target)
  calltree_configure(${target})
  target_include_directories(${target}
    PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
           $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>
    PRIVATE ${PROJECT_SOURCE_DIR}/src)
  target_link_libraries(${target} PRIVATE ${isal_library} ZLIB::ZLIB Threads::Threads m)
  target_compile_definitions(${target} PRIVATE $<$<BOOL:${CALLTREE_PORTABLE}>:CT_PORTABLE>)
  set_target_properties(${target} PROPERTIES
    POSITION_INDEPENDENT_CODE ON
    C_VISIBILITY_PRESET hidden
    ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
  # A section for each function lets a program that links with --gc-sections drop what it never calls.
  if(CMAKE_C_COMPILER_ID MATCHES "GNU|Clang")
    target_compile_options(${target} PRIVATE -ffunction-sections -fdata-sections)
  endif()
endfunction()

include(core/io/isal.cmake)

file(GLOB_RECURSE core_sources CONFIGURE_DEPENDS core/*.c)
list(TRANSFORM upper_layers APPEND "/*.c" OUTPUT_VARIABLE patterns)
file(GLOB_RECURSE upper_sources CONFIGURE_DEPENDS ${patterns})

# The core is compiled once. It is an archive of its own, and also a part of the whole library's.
add_library(calltree_core_objects OBJECT ${core_sources})
add_library(calltree_core STATIC $<TARGET_OBJECTS:calltree_core_objects>)
add_library(calltree STATIC $<TARGET_OBJECTS:calltree_core_objects> ${upper_sources})
foreach(target IN ITEMS calltree_core_objects calltree_core calltree)
  calltree_configure_library(${target})
endforeach()
set_target_properties(calltree_core PROPERTIES OUTPUT_NAME calltree-core EXPORT_NAME core)
add_library(calltree::core ALIAS calltree_core)
add_library(calltree::calltree ALIAS calltree)

# The core as two files. Inside another project the target is left out, since its name may be taken.
if(calltree_is_top_level)
  add_custom_target(amalgamation VERBATIM
    COMMAND ${CMAKE_COMMAND} -DROOT=${PROJECT_SOURCE_DIR} -DOUTPUT=${PROJECT_BINARY_DIR}/amalgamation
            -P ${CMAKE_CURRENT_SOURCE_DIR}/package/amalgamate.cmake)
endif()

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
foreach(layer IN LISTS upper_layers ITEMS core cli mpi profiler)
  include(${CMAKE_CURRENT_SOURCE_DIR}/${layer}/build.cmake OPTIONAL)
endforeach()

set(isal_library "${isal_library}" PARENT_SCOPE) # for the install rules

if(BUILD_SHARED_LIBS)
  include(package/shared.cmake)
endif()
