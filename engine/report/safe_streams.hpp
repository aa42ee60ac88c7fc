// Keeps users' text from steering the terminal, whichever line of the program prints it.
#pragma once

#include <string>

namespace rdmascope {

/// From now on, all that is written to stdout and stderr goes through printable(). A pipe may end at a terminal too, so
/// this does not depend on where they lead.
void make_streams_safe();

/// A control character of our own, such as the ESC of a colour, in a form that those streams let through.
std::string own_control(char control);

}  // namespace rdmascope
