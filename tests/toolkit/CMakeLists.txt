seawall_tests(toolkit THREADED seawall::seawall)
set_source_files_properties(no_exceptions_test.cpp PROPERTIES COMPILE_OPTIONS -fno-exceptions SKIP_UNITY_BUILD_INCLUSION ON)
