# shellcheck shell=bash
# Sourced by each step, which runs from the top of the project.
set -euo pipefail
source tests/support/packages.sh

# configure NAME [CMAKE OPTION...]: prepares build/NAME, with warnings as errors.
configure() {
    cmake -S . -B "build/$1" -G Ninja -DCALLTREE_WERROR=ON \
        -DCALLTREE_REFERENCE="$PWD/build/tests/reference/reference" "${@:2}" >/dev/null
}

# configure_for_script NAME [CMAKE OPTION...]: prepares the folder that one of the project's scripts
# builds in. All of those compile the library alike, so a cache lets them do it once.
configure_for_script() {
    export CCACHE_DIR=$PWD/build/ccache
    cmake -S . -B "build/$1" -DCALLTREE_WERROR=ON -DCMAKE_C_COMPILER_LAUNCHER=ccache "${@:2}" \
        >/dev/null
}

# build NAME [TARGET...]: shows the compiler's output only if it fails.
build() {
    if ! ninja -C "build/$1" "${@:2}" >"build/$1/build.log"; then
        grep -v '^\[' "build/$1/build.log"
        return 1
    fi
}

# run_tests NAME [CTEST OPTION...]
run_tests() {
    ctest --test-dir "build/$1" --output-on-failure --no-tests=error \
        --parallel "$(core_count)" "${@:2}"
}
