# A project outside calltree, in C or CXX, which asks an installed copy for its MPI component.
cmake_minimum_required(VERSION 3.16)
project(consumer LANGUAGES ${LANGUAGE})

find_package(calltree 1.0 REQUIRED)
if(DEFINED MPI_FOUND OR TARGET calltree::mpi)
  message(FATAL_ERROR "calltree looked for MPI without being asked")
endif()

find_package(calltree 1.0 REQUIRED COMPONENTS mpi)
add_executable(consumer ${SOURCE})
target_link_libraries(consumer PRIVATE calltree::mpi)
