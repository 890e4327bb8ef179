// What only some sidecars have, such as a store, certificates or replicas, in words for the page and the terminal
// alike.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "admin/concerns.hpp"
#include "admin/snapshot.hpp"

namespace seawall::admin {

// A label and its text, such as "Replicas" and "2 of 3 serving, 1 restart".
using vitals = std::vector<named<std::string>>;

vitals own_vitals(const snapshot& taken);
vitals dependency_vitals(const snapshot& taken, std::size_t index);

// Those that are about Seawall itself.
std::vector<concern> own_concerns(const snapshot& taken);

}  // namespace seawall::admin
