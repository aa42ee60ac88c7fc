#include "replay/target/lab/trouble.hpp"

#include <gtest/gtest.h>

namespace rdmascope::test {
namespace {

using replay::steady_headline;

TEST(SteadyHeadline, IsTheSameOnEveryBootOfLinux6) {
    for (const char* headline : {"WARNING: CPU: 0 PID: 11 at rxe_comp.c:821 rxe_completer+0x9e1/0xd20 [rdma_rxe]",
                                 "WARNING: CPU: 1 PID: 207 at rxe_comp.c:740 rxe_completer+0xa0/0xc00 [rdma_rxe]"})
        EXPECT_EQ(steady_headline(headline), "WARNING: at rxe_comp.c rxe_completer [rdma_rxe]");
}

TEST(SteadyHeadline, IsTheSameOnEveryBootOfLinux7) {
    for (const char* headline :
         {"WARNING: rxe_comp.c:827 at rxe_completer+0xb8e/0xee0 [rdma_rxe], CPU#0: kworker/u4:1/32",
          "WARNING: rxe_comp.c:827 at rxe_completer+0xb8e/0xee0 [rdma_rxe], CPU#1: kworker/u4:0/13"})
        EXPECT_EQ(steady_headline(headline), "WARNING: rxe_comp.c at rxe_completer [rdma_rxe]");
}

}  // namespace
}  // namespace rdmascope::test
