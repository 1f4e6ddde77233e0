# NAME_bench.c is the suite NAME; NAME.cmake, if there is one, adds its peers. The other C files
# are shared.
file(GLOB suites CONFIGURE_DEPENDS *_bench.c)
file(GLOB shared_sources CONFIGURE_DEPENDS *.c)
list(FILTER shared_sources EXCLUDE REGEX "_bench\\.c$")

add_library(bench_support STATIC ${shared_sources})
calltree_configure(bench_support)
target_include_directories(bench_support
  PUBLIC ${PROJECT_SOURCE_DIR}/tests ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(bench_support PUBLIC calltree ZLIB::ZLIB Threads::Threads m)

foreach(source IN LISTS suites)
  get_filename_component(program ${source} NAME_WE)
  string(REGEX REPLACE "_bench$" "" name ${program})
  add_executable(${program} ${source})
  calltree_configure(${program})
  target_link_libraries(${program} PRIVATE bench_support)
  add_dependencies(${program} calltree_command)
  include(${CMAKE_CURRENT_SOURCE_DIR}/${name}.cmake OPTIONAL)
endforeach()
