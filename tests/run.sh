#!/usr/bin/env bash
# Builds and runs the tests, in build/tests. Arguments go to ctest, such as: -R format/
set -euo pipefail
cd "$(dirname "$0")/.."
source tests/support/packages.sh

need_build_tools libcmocka-dev
cmake -S . -B build/tests -DBUILD_TESTING=ON >/dev/null
echo "Building in build/tests."
cmake --build build/tests --parallel "$(core_count)" >/dev/null
cd build/tests
ctest --output-on-failure --parallel "$(core_count)" "$@"
