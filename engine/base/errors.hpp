// The errors that the user is told about. The text names the cause; code decides by the type, never by the text.
// A std::logic_error is a bug in rdmascope.
#pragma once

#include <stdexcept>

namespace rdmascope {

class Error : public std::runtime_error {
public:
    using std::runtime_error::runtime_error;
};

/// A capture, a script or an option is refused. The same input would be refused again.
class InputError : public Error {
public:
    using Error::Error;
};

/// The input may be valid, but something that the job needs has failed: a file, a socket, a process.
class SystemError : public Error {
public:
    using Error::Error;
};

/// The RDMA device under test, its agent or its guest has failed.
class TargetError : public SystemError {
public:
    using SystemError::SystemError;
};

}  // namespace rdmascope
