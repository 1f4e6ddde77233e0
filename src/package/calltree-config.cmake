include(CMakeFindDependencyMacro)

# The archive is static, so its users link these too.
find_dependency(Threads)
find_dependency(ZLIB)

include(${CMAKE_CURRENT_LIST_DIR}/calltree-targets.cmake)

# A component, such as mpi, is a file here that sets calltree_NAME_FOUND.
foreach(calltree_component IN LISTS calltree_FIND_COMPONENTS)
  set(calltree_${calltree_component}_FOUND FALSE)
  set(calltree_reason "this copy of calltree was built without it")
  include(${CMAKE_CURRENT_LIST_DIR}/calltree-${calltree_component}.cmake OPTIONAL)
  if(calltree_FIND_REQUIRED_${calltree_component} AND NOT calltree_${calltree_component}_FOUND)
    set(calltree_FOUND FALSE)
    set(calltree_NOT_FOUND_MESSAGE "No component ${calltree_component}: ${calltree_reason}.")
  endif()
endforeach()
