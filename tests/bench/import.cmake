# simdjson joins the suite where it is installed.
find_path(SIMDJSON_INCLUDE_DIR simdjson.h)
find_library(SIMDJSON_LIBRARY simdjson)
include(CheckLanguage)
check_language(CXX)

if(SIMDJSON_INCLUDE_DIR AND SIMDJSON_LIBRARY AND CMAKE_CXX_COMPILER)
  enable_language(CXX)
  add_library(simdjson_peer STATIC simdjson/peer.cpp)
  set_target_properties(simdjson_peer PROPERTIES CXX_STANDARD 17 CXX_EXTENSIONS OFF)
  target_compile_options(simdjson_peer PRIVATE
    -Wall -Wextra -Wconversion $<$<BOOL:${CALLTREE_WERROR}>:-Werror>)
  target_include_directories(simdjson_peer SYSTEM PRIVATE ${SIMDJSON_INCLUDE_DIR})
  target_link_libraries(simdjson_peer PRIVATE ${SIMDJSON_LIBRARY})

  target_link_libraries(import_bench PRIVATE simdjson_peer)
  target_compile_definitions(import_bench PRIVATE HAS_SIMDJSON)
endif()
