cmake_minimum_required(VERSION 3.21)
project(adjit VERSION 0.1.0 DESCRIPTION "Exact derivatives of compiled code, made at run time" LANGUAGES C)

option(ADJIT_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
option(ADJIT_TESTS "Build the tests and the examples" ${PROJECT_IS_TOP_LEVEL})

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "The kind of build" FORCE)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
add_compile_options(-Wall -Wextra)
add_compile_definitions(_GNU_SOURCE)
if(ADJIT_SANITIZE)
  add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_compile_definitions(ADJIT_SANITIZE)
  add_link_options(-fsanitize=address,undefined)
  if(CMAKE_C_COMPILER_ID STREQUAL "Clang")
    # This check reads a signature in front of each callee, which generated code doesn't have.
    add_compile_options(-fno-sanitize=function)
  endif()
endif()

include(cmake/LLVM.cmake)
find_library(ADJIT_FFI_LIBRARY ffi REQUIRED)
find_path(ADJIT_FFI_INCLUDE ffi.h REQUIRED)
find_package(Threads REQUIRED)

include(cmake/AdjitEmbed.cmake)
include(ad/models/models.cmake)
include(cmake/Runtimes.cmake)

file(GLOB_RECURSE sources RELATIVE ${PROJECT_SOURCE_DIR} CONFIGURE_DEPENDS base/*.c ad/*.c jit/*.c gpu/*.c api/*.c)
list(FILTER sources EXCLUDE REGEX "/(models|embedded|cli|python)/")

set_source_files_properties(base/pool.c PROPERTIES COMPILE_OPTIONS -fexceptions) # for its cleanup

# The tests link these objects too, to reach what the library doesn't export.
add_library(adjit_objects OBJECT ${sources} ${ADJIT_MODEL_SOURCES} ${ADJIT_RUNTIME_SOURCES})
set_target_properties(adjit_objects PROPERTIES POSITION_INDEPENDENT_CODE ON C_VISIBILITY_PRESET hidden)
target_compile_definitions(adjit_objects PRIVATE ADJIT_VERSION="${PROJECT_VERSION}")
target_include_directories(adjit_objects PUBLIC ${PROJECT_SOURCE_DIR} api)
target_include_directories(adjit_objects SYSTEM PUBLIC ${llvm_includedir} ${ADJIT_FFI_INCLUDE})
target_link_libraries(adjit_objects
                      PUBLIC ${ADJIT_LLVM_LIBRARY} ${ADJIT_FFI_LIBRARY} Threads::Threads ${CMAKE_DL_LIBS} m)
target_link_options(adjit_objects PUBLIC LINKER:--build-id) # which is part of the cache's keys
if(llvm_major LESS 22)
  target_compile_options(adjit_objects PUBLIC "SHELL:-include \"${PROJECT_SOURCE_DIR}/base/llvm/versions.h\"")
endif()

add_library(adjit SHARED)
target_link_libraries(adjit PRIVATE adjit_objects)
target_include_directories(adjit INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/api>)
target_link_options(adjit PRIVATE LINKER:--version-script=${PROJECT_SOURCE_DIR}/api/exports.map)
set_target_properties(adjit PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR})

file(GLOB_RECURSE command_sources CONFIGURE_DEPENDS api/cli/*.c)
add_executable(adjit_command ${command_sources})
set_target_properties(adjit_command PROPERTIES OUTPUT_NAME adjit)
target_include_directories(adjit_command PRIVATE ${PROJECT_SOURCE_DIR})
target_compile_definitions(adjit_command PRIVATE ADJIT_CLANG="${ADJIT_CLANG}" ADJIT_LLVM_MAJOR="${llvm_major}")
target_link_libraries(adjit_command PRIVATE adjit ${CMAKE_DL_LIBS} m)

add_library(adjit::adjit ALIAS adjit)
add_executable(adjit::command ALIAS adjit_command)
if(NOT SKBUILD)
  include(cmake/Package.cmake)
endif()

if(ADJIT_TESTS)
  enable_testing()
  include(cmake/MPI.cmake)
  add_subdirectory(examples)
  add_subdirectory(tests)
endif()
