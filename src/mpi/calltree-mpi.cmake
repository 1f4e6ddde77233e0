# The component of find_package(calltree COMPONENTS mpi).
find_package(MPI 3.0 QUIET)
set(calltree_reason "no MPI 3 was found")

if(TARGET MPI::MPI_C OR TARGET MPI::MPI_CXX)
  set(calltree_mpi_FOUND TRUE)
  if(NOT TARGET calltree::mpi)
    include(${CMAKE_CURRENT_LIST_DIR}/calltree-mpi-targets.cmake)
    # In C++, <mpi.h> may bring bindings that need a library of their own.
    set_property(TARGET calltree::mpi APPEND PROPERTY INTERFACE_LINK_LIBRARIES
      $<TARGET_NAME_IF_EXISTS:MPI::MPI_C> $<TARGET_NAME_IF_EXISTS:MPI::MPI_CXX>)
  endif()
endif()
