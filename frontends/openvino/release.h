#pragma once

// What differs between the libraries, each of which stands in for one release of OpenVINO.

namespace tercel::openvino {

/// Such as "2023.0.1-Tercel-0.1.0". Clients check that it starts as OpenVINO's does.
const char* build_string();

inline constexpr const char* kDescription = "Tercel, standing in for OpenVINO";

/// Which numbering of `ov_element_type_e` the release has, from 0.
int type_numbering();

}  // namespace tercel::openvino
