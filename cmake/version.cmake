# Sets seawall_version from the header, which is the one place where it is written.
set(header ${CMAKE_CURRENT_LIST_DIR}/../include/seawall/version.hpp)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${header})
file(STRINGS ${header} seawall_version REGEX "^#define SEAWALL_VERSION_(MAJOR|MINOR|PATCH) ")
list(TRANSFORM seawall_version REPLACE ".* " "")
list(JOIN seawall_version . seawall_version)
