#pragma once

#include <string>

/// Showing an address without what may be secret in it: its password, and the value of every parameter, whatever that
/// is called. An address that follows NAME= is hidden whole.
namespace tercel::streams {

/// `address` with stars in place of its secrets. Its scheme may have been left out.
std::string hide_secrets(const std::string& address);

/// The same for each address in a message, where a space ends one.
std::string hide_secrets_in_message(const std::string& message);

/// For an option of libav's, as NAME=VALUE.
std::string hide_value(const std::string& option);

}  // namespace tercel::streams
