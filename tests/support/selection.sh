# shellcheck shell=bash
# Sourced by the scripts that make a special build of only some of the tests.
source .ci/common.sh

# build_and_test NAME REGEX: builds the command and the tests whose names match in build/NAME, and
# runs those tests.
build_and_test() {
    local programs
    mapfile -t programs < <(ctest --test-dir "build/$1" --show-only --tests-regex "$2" 2>/dev/null |
        sed -n 's|^ *Test *#[0-9]*: \(.*\)$|\1_test|p' | tr / _)
    if ninja -C "build/$1" -t query reference_serializer >/dev/null 2>&1; then
        programs+=(reference_serializer)
    fi
    build "$1" calltree_command "${programs[@]}"
    run_tests "$1" --tests-regex "$2"
}
