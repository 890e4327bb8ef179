# Debian's own Python, which has the packages python3-h2 and python3-grpcio.
foreach(subject tls http2 grpc)
    add_test(NAME ${subject}.works_between_real_tools
        COMMAND /usr/bin/python3 -B ${CMAKE_CURRENT_SOURCE_DIR}/${subject}_test.py $<TARGET_FILE:seawall_cli>)
    set_tests_properties(${subject}.works_between_real_tools PROPERTIES TIMEOUT 300)
endforeach()
