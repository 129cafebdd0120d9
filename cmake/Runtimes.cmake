# Compiles the runtimes of exported code and of GPUs, FOLDER/embedded/runtime.c, to bitcode, and embeds each as
# jit_runtime_bitcode or gpu_runtime_bitcode. Included, this sets ADJIT_RUNTIME_SOURCES to the generated C files. The
# build runs it as a script, with CLANG, FOLDER and OUTPUT set, to write one of them.
get_filename_component(root ${CMAKE_CURRENT_LIST_DIR}/.. ABSOLUTE)

if(NOT CMAKE_SCRIPT_MODE_FILE)
  foreach(folder jit/runtime gpu)
    string(REGEX MATCH "^[a-z]+" layer ${folder})
    set(output ${CMAKE_CURRENT_BINARY_DIR}/${layer}_runtime_bitcode.c)
    list(APPEND ADJIT_RUNTIME_SOURCES ${output})
    add_custom_command(
      OUTPUT ${output}
      COMMAND ${CMAKE_COMMAND} -DCLANG=${ADJIT_CLANG} -DFOLDER=${folder} -DOUTPUT=${output} -P ${CMAKE_CURRENT_LIST_FILE}
      DEPENDS ${CMAKE_CURRENT_LIST_FILE}
      DEPFILE ${output}.d
      COMMENT "Compiling ${folder}/embedded/runtime.c"
      VERBATIM)
  endforeach()
  return()
endif()

set(source ${FOLDER}/embedded/runtime.c)
get_filename_component(name ${OUTPUT} NAME_WE)
if(FOLDER STREQUAL "gpu") # it is the C library there, and is optimised once it is inlined
  set(flags -fno-math-errno -fno-strict-aliasing -Xclang -disable-llvm-passes)
endif()
execute_process(COMMAND ${CLANG} -std=c11 -D_GNU_SOURCE -U_FORTIFY_SOURCE -Wall -Wextra -O2 -fPIC -fno-ident ${flags}
                        -fno-stack-protector -I. -Iapi -c -emit-llvm ${source} -o ${OUTPUT}.bc
                WORKING_DIRECTORY ${root} COMMAND_ERROR_IS_FATAL ANY)
execute_process(COMMAND ${CLANG} -I${root} -I${root}/api -MM -MQ ${OUTPUT} -MF ${OUTPUT}.d ${root}/${source}
                COMMAND_ERROR_IS_FATAL ANY)
file(READ ${OUTPUT}.bc bytes HEX)
string(REGEX REPLACE "(..)" "0x\\1," bytes "${bytes}")
file(WRITE ${OUTPUT} "#include <stddef.h>\n_Alignas(4) const unsigned char ${name}[] = {${bytes}};\n"
                     "const size_t ${name}_size = sizeof ${name};\n")
