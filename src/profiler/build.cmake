# The archive calltree::profiler, and libcalltree_profiler.so to preload.
if(NOT CMAKE_SYSTEM_NAME STREQUAL "Linux")
  return()
endif()

file(GLOB profiler_sources CONFIGURE_DEPENDS ${CMAKE_CURRENT_LIST_DIR}/*.c)
add_library(calltree_profiler_archive STATIC ${profiler_sources})
add_library(calltree::profiler ALIAS calltree_profiler_archive)
add_library(calltree_profiler SHARED ${profiler_sources})
foreach(target IN ITEMS calltree_profiler_archive calltree_profiler)
  calltree_configure(${target})
  target_compile_definitions(${target} PRIVATE _GNU_SOURCE $<$<BOOL:${CALLTREE_PORTABLE}>:CT_PORTABLE>)
  target_compile_options(${target} PRIVATE -fno-plt) # one jump less in each hook
  target_include_directories(${target} PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
  target_link_libraries(${target} PUBLIC calltree Threads::Threads ${CMAKE_DL_LIBS} PRIVATE ZLIB::ZLIB)
  set_target_properties(${target} PROPERTIES
    POSITION_INDEPENDENT_CODE ON
    C_VISIBILITY_PRESET hidden
    ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}
    LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
endforeach()
set_target_properties(calltree_profiler_archive PROPERTIES
  OUTPUT_NAME calltree-profiler
  EXPORT_NAME profiler)
target_compile_definitions(calltree_profiler PRIVATE CT_PRELOADED)

# It leaves a function for exit to call, so dlclose() must not unload it.
target_link_options(calltree_profiler PRIVATE -Wl,-z,nodelete)

# A library that the program opens later must find the program's profiler, and not use its own.
# Some linkers also link what they are told to export, so start.c must not be named here.
include(CheckCSourceCompiles)
set(profiler_exports -Wl)
foreach(name IN ITEMS zone_open zone_end zone_arg function_begin function_end profiler_begin
                      profiler_end profiler_pause profiler_resume profiler_now profiler_recorder
                      session_start session_snapshot session_stop session_prepare session_note_exit
                      before_longjmp before_switch before_vfork)
  string(APPEND profiler_exports ",--export-dynamic-symbol=ct_${name}")
endforeach()
set(CMAKE_REQUIRED_LINK_OPTIONS ${profiler_exports})
check_c_source_compiles("int main(void) { return 0; }" CALLTREE_LINKER_EXPORTS_SYMBOLS)
unset(CMAKE_REQUIRED_LINK_OPTIONS)
if(NOT CALLTREE_LINKER_EXPORTS_SYMBOLS)
  set(profiler_exports "-rdynamic")
endif()

# The C library has hooks that do nothing. The linker takes those unless it is told to want ours, if
# only a library is instrumented, or if the calls do not show until link-time optimization.
set(profiler_wraps -Wl,--undefined=__cyg_profile_func_enter,--undefined=__wrap__exit)
set(wrapped longjmp _longjmp siglongjmp __longjmp_chk swapcontext setcontext _exit _Exit)
if(CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64" AND CMAKE_SIZEOF_VOID_P EQUAL 8)
  list(APPEND wrapped vfork)
endif()
foreach(name IN LISTS wrapped)
  string(APPEND profiler_wraps ",--wrap=${name}")
endforeach()
target_link_options(calltree_profiler_archive INTERFACE ${profiler_exports} ${profiler_wraps})

# A parent project may instrument all that it builds, and the hooks would then call themselves.
string(REGEX REPLACE "-finstrument-functions[^ ]*" "" CMAKE_C_FLAGS "${CMAKE_C_FLAGS}")
foreach(target IN ITEMS calltree_core_objects calltree calltree_profiler_archive calltree_profiler)
  get_property(options TARGET ${target} PROPERTY COMPILE_OPTIONS)
  list(FILTER options EXCLUDE REGEX "^-finstrument-functions")
  set_property(TARGET ${target} PROPERTY COMPILE_OPTIONS ${options})
endforeach()

# `calltree record` looks beside itself, and then where installing puts the library.
file(RELATIVE_PATH bin_to_lib ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
set_property(SOURCE cli/record.c PROPERTY COMPILE_DEFINITIONS CLI_LIBRARY_FOLDER="${bin_to_lib}")

if(CALLTREE_INSTALL)
  install(TARGETS calltree_profiler_archive EXPORT calltree-targets)
  install(TARGETS calltree_profiler)
  install(FILES ${CMAKE_CURRENT_LIST_DIR}/calltree-profiler.cmake
          DESTINATION ${CMAKE_INSTALL_LIBDIR}/cmake/calltree)
  configure_file(${CMAKE_CURRENT_LIST_DIR}/calltree-profiler.pc.in calltree-profiler.pc @ONLY)
  install(FILES ${CMAKE_CURRENT_BINARY_DIR}/calltree-profiler.pc
          DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endif()
