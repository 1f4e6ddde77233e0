# OTF2 joins the suite where it is installed. Debian gives its library another name.
find_path(OTF2_INCLUDE_DIR otf2/otf2.h)
find_library(OTF2_LIBRARY NAMES open-trace-format2 otf2)

if(OTF2_INCLUDE_DIR AND OTF2_LIBRARY)
  target_include_directories(record_bench SYSTEM PRIVATE ${OTF2_INCLUDE_DIR})
  target_link_libraries(record_bench PRIVATE ${OTF2_LIBRARY})
  target_compile_definitions(record_bench PRIVATE HAS_OTF2)
endif()
