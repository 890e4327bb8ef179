"""The Conan 2 recipe of the library and its header-only adapters: `conan create .`"""
import re
from pathlib import Path

from conan import ConanFile
from conan.tools.build import check_min_cppstd
from conan.tools.cmake import CMake, cmake_layout


class Seawall(ConanFile):
    name = "seawall"
    description = "Resilience for services"
    license = "Apache-2.0"
    package_type = "static-library"
    settings = "os", "arch", "compiler", "build_type"
    exports_sources = "CMakeLists.txt", "LICENSE", "cmake/*", "include/*", "src/*"
    generators = "CMakeToolchain"

    def set_version(self) -> None:
        header = Path(self.recipe_folder, "include/seawall/version.hpp").read_text()
        self.version = ".".join(re.findall(r"#define SEAWALL_VERSION_(?:MAJOR|MINOR|PATCH) (\d+)", header))

    def validate(self) -> None:
        check_min_cppstd(self, 20)

    def layout(self) -> None:
        cmake_layout(self)

    def build(self) -> None:
        cmake = CMake(self)
        cmake.configure({"SEAWALL_BUILD_SIDECAR": "OFF"})
        cmake.build()

    def package(self) -> None:
        CMake(self).install()

    def package_info(self) -> None:
        self.cpp_info.libs = ["seawall"]
        self.cpp_info.system_libs = ["pthread"]
        # CMake gets Seawall's own package file, which checks the compiler and knows the components.
        self.cpp_info.set_property("cmake_find_mode", "none")
        self.cpp_info.builddirs = ["lib/cmake/seawall"]
