find_library(ADJIT_CMOCKA_LIBRARY cmocka REQUIRED)

add_library(adjit_internals STATIC)
target_link_libraries(adjit_internals PUBLIC adjit_objects)

add_library(test_support STATIC support/gradients.c support/main.c support/support.c)
target_link_libraries(test_support PUBLIC adjit_internals ${ADJIT_CMOCKA_LIBRARY})
target_compile_definitions(test_support PUBLIC ADJIT_CLANG="${ADJIT_CLANG}" ADJIT_SOURCE_DIR="${PROJECT_SOURCE_DIR}"
                                               ADJIT_BUILD_DIR="${PROJECT_BINARY_DIR}" ADJIT_LLVM_TOOLS="${llvm_bindir}")

# A test program limits its own CPU time. The limit on the clock is only there to end a deadlock.
function(add_test_program source support)
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE ${support})
  add_test(NAME ${name} COMMAND ${name})
  set_tests_properties(${name} PROPERTIES TIMEOUT 1800 LABELS "${ARGN}")
endfunction()

file(GLOB programs RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} CONFIGURE_DEPENDS */*_test.c)
list(FILTER programs EXCLUDE REGEX ^vendors/)
foreach(source ${programs})
  add_test_program(${source} test_support)
endforeach()

foreach(function malloc calloc realloc strdup aligned_alloc mmap)
  target_link_options(shortage_test PRIVATE LINKER:--wrap=${function})
endforeach()

file(GLOB readers CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/api/cli/readers/*.c)
target_sources(readers_test PRIVATE ${readers})

# threads_test under ThreadSanitizer. Only the folders whose state threads share are built again: the others,
# which come from the archive, work on what one compilation owns.
file(GLOB_RECURSE shared_state RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} CONFIGURE_DEPENDS ../api/*.c ../base/*.c
     ../gpu/launch/*.c ../jit/*.c)
list(FILTER shared_state EXCLUDE REGEX "/(blas|cli|embedded|mpi|python|sparse)/")
add_executable(races EXCLUDE_FROM_ALL runtime/threads_test.c ${shared_state})
set_target_properties(races PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
target_compile_definitions(races PRIVATE ADJIT_VERSION="${PROJECT_VERSION}")
target_compile_options(races PRIVATE -fsanitize=thread -O0 -g1)
target_link_options(races PRIVATE -fsanitize=thread)
target_link_libraries(races PRIVATE test_support)

# A target for libFuzzer, with the sources that it is to explore.
function(add_fuzzer name)
  add_executable(fuzz_${name} EXCLUDE_FROM_ALL fuzz/${name}.c ${ARGN})
  set(flags -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all)
  target_compile_options(fuzz_${name} PRIVATE ${flags})
  target_link_options(fuzz_${name} PRIVATE ${flags})
  target_link_libraries(fuzz_${name} PRIVATE adjit_internals)
endfunction()
add_fuzzer(specs ../api/spec/spec.c ../api/spec/rule_spec.c ../api/embed/argument_map.c)
add_fuzzer(binaries ../jit/pointers/formats.c ../jit/read/producer.c)
add_fuzzer(artifacts ../jit/cache/artifact.c)
add_fuzzer(arrays ${readers})

add_executable(soak runtime/soak.c)
target_link_libraries(soak PRIVATE adjit Threads::Threads m)
add_test(NAME soak COMMAND soak 3)

# What `./dev test quick` leaves out. The cost starts them first, so that no core idles at the end of a run.
set_tests_properties(kernels_test markers_test shortage_test stack_test soak PROPERTIES LABELS slow COST 10)

add_subdirectory(mpi)
add_subdirectory(vendors)
