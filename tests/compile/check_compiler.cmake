include(${CMAKE_CURRENT_LIST_DIR}/../../cmake/compiler.cmake)
seawall_check_compiler(FATAL_ERROR)
