configure_file(${CMAKE_CURRENT_LIST_DIR}/calltree.1.in ${PROJECT_BINARY_DIR}/calltree.1 @ONLY)
if(CALLTREE_INSTALL)
  install(FILES ${PROJECT_BINARY_DIR}/calltree.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
endif()

# `calltree record` names files and checks patterns just as the profiler does.
target_sources(calltree_cli PRIVATE profiler/launch.c profiler/matcher.c)
