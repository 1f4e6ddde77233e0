function(add_mpi_program program)
  add_executable(${program} ${ARGN})
  calltree_configure(${program})
  target_link_libraries(${program} PRIVATE test_support)
endfunction()

# One job at a time: its ranks already outnumber the cores.
function(add_mpi_test name)
  add_test(NAME ${name} COMMAND ${ARGN})
  set_tests_properties(${name} PROPERTIES
    SKIP_RETURN_CODE ${skip_status} TIMEOUT 600 RESOURCE_LOCK mpi)
endfunction()

# These start jobs, and are skipped where there is no MPI.
set(launch ${CMAKE_CURRENT_SOURCE_DIR}/launch.sh ${MPIEXEC_EXECUTABLE})
add_mpi_program(mpi_command_test command_test.c launcher.c)
add_mpi_program(package_mpi_test package_test.c launcher.c)
add_mpi_test(mpi/command mpi_command_test)
add_mpi_test(package/mpi package_mpi_test)
if(NOT TARGET calltree::mpi OR NOT MPIEXEC_EXECUTABLE)
  return()
endif()
set_property(SOURCE launcher.c PROPERTY COMPILE_DEFINITIONS
  MPIEXEC="${MPIEXEC_EXECUTABLE}" MPICC="${MPI_C_COMPILER}")

# These are jobs: every rank runs each case.
foreach(name IN ITEMS save faults large)
  add_mpi_program(mpi_${name}_test ${name}_test.c job.c)
  target_link_libraries(mpi_${name}_test PRIVATE calltree::mpi)
endforeach()
foreach(ranks IN ITEMS 1 2 3 8)
  add_mpi_test(mpi/save-${ranks} ${launch} ${ranks} $<TARGET_FILE:mpi_save_test>)
  add_mpi_test(mpi/faults-${ranks} ${launch} ${ranks} $<TARGET_FILE:mpi_faults_test>)
endforeach()

option(CALLTREE_MPI_LARGE_TEST "Test more than 2 GiB on one rank; needs 5 GiB of memory" OFF)
if(CALLTREE_MPI_LARGE_TEST)
  add_mpi_test(mpi/large ${launch} 3 $<TARGET_FILE:mpi_large_test>)
endif()
