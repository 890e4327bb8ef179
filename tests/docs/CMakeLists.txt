# Checks the manual and compiles every code sample. Sanitizers have nothing new to find. An error names the page and its line.
if(CMAKE_CXX_FLAGS MATCHES "-fsanitize")
    return()
endif()

seawall_scripts(docs pages reader)

file(GLOB pages CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/README.md ${PROJECT_SOURCE_DIR}/docs/*.md)
add_custom_command(OUTPUT samples.cpp
    COMMAND python3 ${CMAKE_CURRENT_SOURCE_DIR}/extract_samples.py samples.cpp ${pages}
    DEPENDS extract_samples.py ${pages})

add_library(docs_samples OBJECT ${CMAKE_CURRENT_BINARY_DIR}/samples.cpp)
target_include_directories(docs_samples PRIVATE ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(docs_samples PRIVATE seawall::asio seawall::curl seawall::grpc)
target_compile_options(docs_samples PRIVATE -O0 -Wall -Wextra -Wno-unused)
# clang-tidy reads the compile commands before this file exists.
set_target_properties(docs_samples PROPERTIES EXPORT_COMPILE_COMMANDS OFF UNITY_BUILD OFF)
