# Without MPI, the suite only says that it is skipped.
if(TARGET calltree::mpi AND MPIEXEC_EXECUTABLE)
  add_executable(mpi_ranks mpi/ranks.c)
  calltree_configure(mpi_ranks)
  target_link_libraries(mpi_ranks PRIVATE calltree::mpi bench_support)

  add_dependencies(mpi_bench mpi_ranks calltree_mpi_command)
  target_compile_definitions(mpi_bench PRIVATE
    LAUNCH="'${PROJECT_SOURCE_DIR}/tests/mpi/launch.sh' '${MPIEXEC_EXECUTABLE}'"
    RANKS="'$<TARGET_FILE:mpi_ranks>'")
endif()
