seawall_library(net Boost::headers Boost::url fmt::fmt Threads::Threads)
target_compile_definitions(seawall_net PUBLIC BOOST_ASIO_SEPARATE_COMPILATION BOOST_BEAST_SEPARATE_COMPILATION)
set_source_files_properties(boost.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
