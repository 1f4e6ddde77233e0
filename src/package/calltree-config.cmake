include(CMakeFindDependencyMacro)

# The archive is static, so its users link these too.
find_dependency(Threads)
find_dependency(ZLIB)

include(${CMAKE_CURRENT_LIST_DIR}/calltree-targets.cmake)
