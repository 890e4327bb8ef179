# What the seawall command needs, beyond what components.cmake finds for the optional libraries.
find_package(CLI11 REQUIRED)
find_package(spdlog REQUIRED)
find_package(PkgConfig REQUIRED)
# Debian 12's 1.52 has the defences against floods that nghttp2 itself has from 1.61.
pkg_check_modules(nghttp2 REQUIRED IMPORTED_TARGET libnghttp2>=1.52)
