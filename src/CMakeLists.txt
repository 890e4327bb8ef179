# The library, seawall::seawall. Its three folders make one archive, which needs only the standard library.
add_library(seawall STATIC)
add_library(seawall::seawall ALIAS seawall)
seawall_compile_folder(seawall)
file(GLOB sources CONFIGURE_DEPENDS core/*.cpp policy/*.cpp engine/*.cpp)
target_sources(seawall PRIVATE ${sources})
target_include_directories(seawall PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_link_libraries(seawall PUBLIC Threads::Threads)
# A project built with -fno-exceptions can still embed it, and use try_call and pipeline::create.
target_compile_options(seawall PRIVATE -fexceptions)
set_target_properties(seawall PROPERTIES POSITION_INDEPENDENT_CODE ON)
