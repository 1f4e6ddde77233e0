# A function of the library is wrapped if a file here defines __wrap_NAME; see faulty_io.h.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${support_sources})
foreach(source IN LISTS support_sources)
  file(STRINGS ${source} lines REGEX "__wrap_ct_")
  string(REGEX MATCHALL "__wrap_ct_[a-z_0-9]+" wrappers "${lines}")
  list(REMOVE_DUPLICATES wrappers)
  foreach(wrapper IN LISTS wrappers)
    string(REPLACE "__wrap_" "" name ${wrapper})
    # The linker meets the wrappers before the calls, so it must be told to keep them.
    target_link_options(test_support INTERFACE "LINKER:--wrap=${name},--undefined=${wrapper}")
  endforeach()
endforeach()
