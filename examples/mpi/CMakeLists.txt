if(TARGET calltree::mpi)
  add_executable(record_ranks record_ranks.c)
  calltree_configure(record_ranks)
  target_link_libraries(record_ranks PRIVATE calltree::mpi)

  add_executable(uneven uneven.c)
  calltree_configure(uneven)
  target_link_libraries(uneven PRIVATE calltree::mpi)
endif()
