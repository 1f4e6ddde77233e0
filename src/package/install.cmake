# What `cmake --install` and CPack deliver.
include(CMakePackageConfigHelpers)

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/calltree)
set(pkgconfig_dir ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

install(TARGETS calltree calltree_core EXPORT calltree-targets)
if(BUILD_SHARED_LIBS)
  install(TARGETS calltree_shared EXPORT calltree-targets)
endif()
install(TARGETS calltree_command)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/include/ TYPE INCLUDE PATTERN mpi.h EXCLUDE)
install(FILES ${PROJECT_SOURCE_DIR}/LICENSE TYPE DOC)

install(EXPORT calltree-targets NAMESPACE calltree:: DESTINATION ${package_dir})
write_basic_package_version_file(calltree-config-version.cmake COMPATIBILITY AnyNewerVersion)
configure_file(${CMAKE_CURRENT_LIST_DIR}/calltree-config.cmake.in calltree-config.cmake @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/calltree-config.cmake
              ${PROJECT_BINARY_DIR}/calltree-config-version.cmake
        DESTINATION ${package_dir})

# Paths are relative to the .pc file, so that an installed or unpacked copy works anywhere.
file(RELATIVE_PATH pkgconfig_to_include
     ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
if(isal_library)
  get_filename_component(isal_folder ${isal_library} DIRECTORY)
  set(isal_flags "-L${isal_folder} -lisal")
endif()
function(calltree_install_module module description)
  configure_file(${CMAKE_CURRENT_LIST_DIR}/calltree.pc.in ${module}.pc @ONLY)
  install(FILES ${PROJECT_BINARY_DIR}/${module}.pc DESTINATION ${pkgconfig_dir})
endfunction()
calltree_install_module(calltree "${PROJECT_DESCRIPTION}")
calltree_install_module(calltree-core "Builds, saves and loads profiler call trees")

if(calltree_is_top_level)
  set(CPACK_GENERATOR TGZ DEB)
  set(CPACK_PACKAGE_CONTACT "The calltree authors")
  set(CPACK_PACKAGE_VENDOR "The calltree authors")
  set(CPACK_RESOURCE_FILE_LICENSE ${PROJECT_SOURCE_DIR}/LICENSE)
  set(CPACK_SOURCE_IGNORE_FILES "/\\\\.git/" "/build/")
  set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
  set(CPACK_DEBIAN_PACKAGE_SECTION libdevel)
  set(CPACK_DEBIAN_PACKAGE_DEPENDS "libc6, zlib1g-dev")
  if(isal_library)
    string(APPEND CPACK_DEBIAN_PACKAGE_DEPENDS ", libisal-dev")
  endif()
  if(TARGET calltree_mpi_command) # which needs the package of the MPI that it was linked with
    set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
  endif()
  include(CPack)
endif()
