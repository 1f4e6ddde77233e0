# Writes the core as two files, calltree.c and calltree.h. The target `amalgamation` runs this as
#     cmake -DROOT=<the project> -DOUTPUT=<a folder> -P amalgamate.cmake
# Each header of ours is pasted where it is first included. All of the core then shares one file,
# so no two of its files may use one name for their static functions, types or constants.
cmake_minimum_required(VERSION 3.16)

# Appends a file to `output`, with the headers that it includes, unless it has been pasted before.
function(paste path output)
  get_property(is_pasted GLOBAL PROPERTY "pasted ${path}")
  if(is_pasted)
    return()
  endif()
  set_property(GLOBAL PROPERTY "pasted ${path}" TRUE)
  file(READ "${ROOT}/${path}" text)
  file(APPEND "${output}" "\n/* ==== ${path} ==== */\n\n")

  while(text MATCHES "#include (\"([^\"]+)\"|<(calltree/[^>]+)>)\n")
    set(directive "${CMAKE_MATCH_0}")
    if(CMAKE_MATCH_2)
      set(header "src/${CMAKE_MATCH_2}")
    else()
      set(header "include/${CMAKE_MATCH_3}")
    endif()
    string(FIND "${text}" "${directive}" start)
    string(LENGTH "${directive}" size)
    math(EXPR end "${start} + ${size}")
    string(SUBSTRING "${text}" 0 ${start} before)
    string(SUBSTRING "${text}" ${end} -1 text)
    file(APPEND "${output}" "${before}")
    paste("${header}" "${output}")
  endwhile()
  file(APPEND "${output}" "${text}")
endfunction()

file(READ "${ROOT}/LICENSE" licence)
set(notice "/* The core of calltree in two files, generated from its sources. Do not edit them.
Compile with `cc -O2 -c calltree.c`, and link with `-lz -lpthread -lm`.

${licence}*/
")

file(WRITE "${OUTPUT}/calltree.h" "${notice}")
paste(include/calltree/calltree.h "${OUTPUT}/calltree.h")
paste(include/calltree/record.h "${OUTPUT}/calltree.h")

# The C library reads these switches at its first header.
file(WRITE "${OUTPUT}/calltree.c" "${notice}")
foreach(switch IN ITEMS "_XOPEN_SOURCE 700" "_FILE_OFFSET_BITS 64" "_DEFAULT_SOURCE 1")
  string(REGEX MATCH "^[A-Z_]+" name "${switch}")
  file(APPEND "${OUTPUT}/calltree.c" "#ifndef ${name}\n#define ${switch}\n#endif\n")
endforeach()
paste(src/core/base/linux.h "${OUTPUT}/calltree.c")
file(APPEND "${OUTPUT}/calltree.c" "\n#include \"calltree.h\"\n")

foreach(layer IN ITEMS base io format record store)
  file(GLOB_RECURSE sources RELATIVE "${ROOT}" "${ROOT}/src/core/${layer}/*.c")
  foreach(source IN LISTS sources)
    paste("${source}" "${OUTPUT}/calltree.c")
  endforeach()
endforeach()
