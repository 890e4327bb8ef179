seawall_library(net Boost::headers Boost::url fmt::fmt Threads::Threads)
# Only for our own targets: a project that links seawall::evil builds Asio as it likes.
foreach(library ASIO BEAST)
    target_compile_definitions(seawall_net PUBLIC $<$<BOOL:$<TARGET_PROPERTY:SEAWALL_OWN>>:BOOST_${library}_SEPARATE_COMPILATION>)
endforeach()
set_source_files_properties(boost.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
