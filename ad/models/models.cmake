# Compiles the models to bitcode and embeds it. Included, this sets ADJIT_MODEL_SOURCES to the generated C
# file. The build runs it as a script, with CLANG and OUTPUT set, to write that file.
set(models ${CMAKE_CURRENT_LIST_DIR})
file(GLOB model_sources ${models}/*.c)

if(NOT CMAKE_SCRIPT_MODE_FILE)
  set(ADJIT_MODEL_SOURCES ${CMAKE_CURRENT_BINARY_DIR}/models/models.c)
  file(GLOB model_files CONFIGURE_DEPENDS ${models}/*.[ch] ${models}/*.cmake)
  add_custom_command(
    OUTPUT ${ADJIT_MODEL_SOURCES}
    COMMAND ${CMAKE_COMMAND} -DCLANG=${ADJIT_CLANG} -DOUTPUT=${ADJIT_MODEL_SOURCES} -P ${CMAKE_CURRENT_LIST_FILE}
    DEPENDS ${model_files}
    COMMENT "Compiling the models of external functions"
    VERBATIM)
  return()
endif()

# LLVM's passes don't run, as they would merge branches that store to different fields, and so blur types.
set(flags -std=c11 -Wall -Wextra -O2 -Xclang -disable-llvm-passes -fPIC -fno-math-errno -fcx-limited-range
          -ffp-contract=off -fno-strict-aliasing -fno-stack-protector -fexceptions
          -U_FORTIFY_SOURCE -I${models}/../..)
get_filename_component(work ${OUTPUT} DIRECTORY)
file(MAKE_DIRECTORY ${work})

foreach(source ${model_sources})
  get_filename_component(stem ${source} NAME_WE)
  set(precisions 2)
  if(stem MATCHES "^(real|complex)$")
    set(precisions 1 2 3)
  elseif(stem MATCHES "^(fortran_real|decompositions)$")
    set(precisions 1 2)
  endif()
  foreach(precision ${precisions})
    set(name ${stem}${precision})
    execute_process(COMMAND ${CLANG} ${flags} -DPRECISION=${precision} -S -emit-llvm ${source} -o -
                    OUTPUT_VARIABLE ir COMMAND_ERROR_IS_FATAL ANY)
    # A model takes on the processor and the module flags of the program that it joins.
    string(REGEX REPLACE "\n!llvm\\.(module\\.flags|ident|errno\\.tbaa) = [^\n]*" "" ir "${ir}")
    string(REGEX REPLACE " \"(target-cpu|target-features|tune-cpu)\"=\"[^\"]*\"" "" ir "${ir}")
    file(WRITE ${work}/${name}.ll "${ir}")
    execute_process(COMMAND ${CLANG} -c -emit-llvm -Xclang -disable-llvm-passes ${name}.ll -o ${name}.bc
                    WORKING_DIRECTORY ${work} COMMAND_ERROR_IS_FATAL ANY)
    file(READ ${work}/${name}.bc bytes HEX)
    string(REGEX REPLACE "(..)" "0x\\1," bytes "${bytes}")
    string(APPEND arrays "static _Alignas(4) const unsigned char ${name}[] = {${bytes}};\n")
    string(REGEX MATCHALL "\ndefine [^@]*@model\\.[^(]*" functions "${ir}")
    list(TRANSFORM functions REPLACE ".*@model\\." "")
    string(APPEND rows "  {\";${functions};\", ${name}, sizeof ${name}},\n")
  endforeach()
endforeach()

file(WRITE ${OUTPUT} "#include \"ad/models/models.h\"\n${arrays}const model_library model_libraries[] = {\n${rows}};\n"
                     "const size_t model_library_count = sizeof model_libraries / sizeof *model_libraries;\n")
