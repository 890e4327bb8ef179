seawall_tests(engine THREADED seawall::seawall)
# UBSan's check of virtual tables needs RTTI in whatever made the object.
if(NOT CMAKE_CXX_FLAGS MATCHES "-fsanitize=address")
    set(no_rtti -fno-rtti)
endif()
set_source_files_properties(no_exceptions_test.cpp PROPERTIES COMPILE_OPTIONS "-fno-exceptions;${no_rtti}" SKIP_UNITY_BUILD_INCLUSION ON)
