# What `cmake --install` installs. No installed file names the prefix, so the tree can be moved.
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

set(libraries engine ${seawall_adapters})
list(TRANSFORM libraries PREPEND seawall_)
install(TARGETS ${libraries} ${seawall_optional_libraries} EXPORT seawall INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY include/seawall TYPE INCLUDE)
install(FILES LICENSE TYPE DOC)
if(SEAWALL_BUILD_SIDECAR)
    install(TARGETS seawall_cli)
endif()
if(SEAWALL_BUILD_SIDECAR AND PROJECT_IS_TOP_LEVEL)
    include(cmake/package.cmake)
endif()

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/seawall)
install(EXPORT seawall NAMESPACE seawall:: FILE seawall-targets.cmake DESTINATION ${package_folder})
# Before 1.0, a minor version may change the API.
if(PROJECT_VERSION_MAJOR EQUAL 0)
    set(compatibility SameMinorVersion)
else()
    set(compatibility SameMajorVersion)
endif()
write_basic_package_version_file(seawall-config-version.cmake COMPATIBILITY ${compatibility})
install(FILES cmake/seawall-config.cmake cmake/compiler.cmake cmake/components.cmake
    ${PROJECT_BINARY_DIR}/seawall-config-version.cmake DESTINATION ${package_folder})

file(RELATIVE_PATH way_to_headers ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(cmake/seawall.pc.in seawall.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/seawall.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
