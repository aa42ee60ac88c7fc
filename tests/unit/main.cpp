#include <gtest/gtest.h>

#include <cstdlib>

int main(int argc, char** argv) {
    // Property tests are repeatable, unless RC_PARAMS names another seed.
    setenv("RC_PARAMS", "seed=4791 max_success=200", 0);
    testing::InitGoogleTest(&argc, argv);
    return RUN_ALL_TESTS();
}
