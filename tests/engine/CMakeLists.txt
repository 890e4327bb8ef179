seawall_tests(engine THREADED seawall::seawall)
set_source_files_properties(no_exceptions_test.cpp PROPERTIES COMPILE_OPTIONS "-fno-exceptions;-fno-rtti" SKIP_UNITY_BUILD_INCLUSION ON)
