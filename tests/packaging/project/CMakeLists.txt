# A user's project. `check` copies it out of the checkout and builds it.
cmake_minimum_required(VERSION 3.25)
project(customer LANGUAGES CXX)

if(GIT_URL)
    set(SEAWALL_COMPONENTS ${COMPONENTS})
    include(FetchContent)
    FetchContent_Declare(seawall GIT_REPOSITORY ${GIT_URL} GIT_TAG main)
    FetchContent_MakeAvailable(seawall)
else()
    set(WANTED 0.2 CACHE STRING "The version to ask for")
    find_package(seawall ${WANTED} REQUIRED COMPONENTS ${COMPONENTS})
endif()

# Each program links one target, so that no other can make up for what that one forgets.
foreach(name seawall ${COMPONENTS})
    add_executable(uses_${name} ${name}.cpp)
    target_compile_options(uses_${name} PRIVATE -Wall -Wextra -Werror)
    target_link_libraries(uses_${name} PRIVATE seawall::${name})
endforeach()
