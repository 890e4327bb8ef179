# Older compilers accept -std=c++20, and then fail deep inside the standard library's headers. This file is installed,
# so that find_package(seawall) checks the user's compiler too.
include(CheckCXXSymbolExists)

# seawall_check_compiler(FATAL_ERROR|WARNING)
function(seawall_check_compiler severity)
    if((CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 11) OR
       (CMAKE_CXX_COMPILER_ID STREQUAL "Clang" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 16))
        message(${severity} "Seawall needs GCC 11 or Clang 16, or later, but this is ${CMAKE_CXX_COMPILER_ID} "
            "${CMAKE_CXX_COMPILER_VERSION}. Configure a fresh build folder with, say, -DCMAKE_CXX_COMPILER=g++-12.")
    endif()
endfunction()

# A new compiler may still come with an old standard library. Sets OUTPUT to what is wrong with it, or to nothing.
function(seawall_check_standard_library output)
    set(CMAKE_CXX_STANDARD 20)
    set(CMAKE_REQUIRED_QUIET ON)
    check_cxx_symbol_exists(__cpp_lib_jthread version SEAWALL_HAS_JTHREAD)
    set(${output} "" PARENT_SCOPE)
    if(NOT SEAWALL_HAS_JTHREAD)
        unset(SEAWALL_HAS_JTHREAD CACHE)
        set(${output} "Seawall needs C++20's std::jthread and std::stop_token, which this compiler lacks with \
these flags. Use libstdc++ 11 or later." PARENT_SCOPE)
    endif()
endfunction()
