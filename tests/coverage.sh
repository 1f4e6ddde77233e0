#!/usr/bin/env bash
# Measures line coverage in build/coverage, and fails if a folder's is under 95%.
set -euo pipefail
cd "$(dirname "$0")/.."
source tests/support/selection.sh

need_build_tools libcmocka-dev ninja-build gcovr
configure coverage -DCMAKE_C_COMPILER=gcc -DCMAKE_BUILD_TYPE=None \
    -DCMAKE_C_FLAGS="-O0 --coverage -fprofile-update=prefer-atomic"
find build/coverage -name '*.gcda' -delete
build_and_test coverage '^(base|format|store)/'

# Inline functions are counted where they are used, so every layer beneath the store is read.
gcovr --root . --filter 'src/(base|format)/' -j "$(core_count)" --json build/coverage/lines.json \
    build/coverage/src/CMakeFiles/calltree.dir/{base,format,record,store} \
    build/coverage/tests/CMakeFiles/{base,format}_*.dir
for folder in base format; do
    gcovr --root . --add-tracefile build/coverage/lines.json --filter "src/$folder/" \
        --fail-under-line 95
done
