# FlatBuffers joins the suite where it is installed.
find_program(FLATC flatc)
find_path(FLATBUFFERS_INCLUDE_DIR flatbuffers/flatbuffers.h)
include(CheckLanguage)
check_language(CXX)

if(FLATC AND FLATBUFFERS_INCLUDE_DIR AND CMAKE_CXX_COMPILER)
  enable_language(CXX)
  set(schema ${CMAKE_CURRENT_SOURCE_DIR}/flatbuffers/tree.fbs)
  set(generated_dir ${CMAKE_CURRENT_BINARY_DIR}/generated)
  execute_process(COMMAND ${FLATC} --cpp -o ${generated_dir} ${schema})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${schema})

  add_library(flatbuffers_peer STATIC flatbuffers/peer.cpp)
  set_target_properties(flatbuffers_peer PROPERTIES CXX_STANDARD 17 CXX_EXTENSIONS OFF)
  target_compile_options(flatbuffers_peer PRIVATE
    -Wall -Wextra -Wconversion $<$<BOOL:${CALLTREE_WERROR}>:-Werror>)
  target_include_directories(flatbuffers_peer SYSTEM PRIVATE
    ${generated_dir} ${FLATBUFFERS_INCLUDE_DIR})
  target_link_libraries(flatbuffers_peer PRIVATE calltree)

  target_link_libraries(core_bench PRIVATE flatbuffers_peer)
  target_compile_definitions(core_bench PRIVATE HAS_FLATBUFFERS)
endif()
