#!/usr/bin/env bash
# Builds for other machines and runs the tests under qemu-user. Needs Debian or Ubuntu.
#
# usage: tests/cross.sh [--tests REGEX] [s390x] [armhf]
#   --tests  the tests to run (default: all that need no other toolchain)
#   s390x    64 bits, big-endian
#   armhf    32 bits, with an unsigned char and strict alignment
set -euo pipefail
cd "$(dirname "$0")/.."
source tests/support/selection.sh

declare -A triplets=([s390x]=s390x-linux-gnu [armhf]=arm-linux-gnueabihf)
tests='^(core|text|query|report|convert|job|cli|fuzz)/'
if [ "${1:-}" = --tests ]; then
    tests=${2:?--tests needs a regular expression}
    shift 2
fi
if [ $# -eq 0 ]; then
    set -- s390x armhf
fi

# fetch_libraries ARCHITECTURE FOLDER: unpacks its zlib, cmocka and iconv modules. apt works on
# package lists of its own in the folder, so the system does not gain an architecture.
fetch_libraries() {
    local work=$2/apt package
    local options=(-qq -o "APT::Architecture=$1" -o "APT::Architectures=$1"
        -o "Dir::State=$work" -o "Dir::Cache=$work" -o Dir::State::status=/dev/null
        -o "APT::Sandbox::User=$(id -un)")
    mkdir -p "$work/lists/partial"
    # One unreachable source need not stop us; the download says whether it mattered.
    apt-get "${options[@]}" update 2>"$2/update.log" || true
    (cd "$work" && apt-get "${options[@]}" download libc6 zlib1g{,-dev} libcmocka{0,-dev})
    for package in "$work"/*.deb; do
        dpkg-deb --extract "$package" "$2"
    done
    rm -rf "$work"
    touch "$2/fetched"
}

# write_wrapper PATH WORD...: makes a program that runs those words and then its own arguments.
write_wrapper() {
    mkdir -p "$(dirname "$1")"
    printf '#!/bin/sh\nexec %s "$@"\n' "${*:2}" >"$1"
    chmod +x "$1"
}

test_on() {
    local triplet=${triplets[$1]:?is not an architecture that this script knows}
    local folder=$PWD/build/$1 emulator=qemu-${triplet%%-*}
    local root=$folder/libraries
    need_build_tools ninja-build qemu-user "gcc-$triplet" "libc6-dev-$1-cross"
    [ -e "$root/fetched" ] || fetch_libraries "$1" "$root"

    write_wrapper "$folder/emulate" "$emulator" -L "/usr/$triplet" \
        -E "'LD_LIBRARY_PATH=/usr/$triplet/lib:$root/usr/lib/$triplet'" \
        -E "'GCONV_PATH=$root/usr/lib/$triplet/gconv'"
    write_wrapper "$folder/programs/calltree" "'$folder/emulate'" "'$folder/calltree'"
    configure "$1" -DCMAKE_SYSTEM_NAME=Linux -DCMAKE_C_COMPILER="$triplet-gcc" \
        -DCMAKE_BUILD_TYPE=None -DCMAKE_C_FLAGS=-O1 -DCALLTREE_BUILD_EXAMPLES=OFF \
        -DCMAKE_CROSSCOMPILING_EMULATOR="$folder/emulate" -DCMAKE_FIND_ROOT_PATH="$root" \
        -DCMAKE_FIND_ROOT_PATH_MODE_{INCLUDE,LIBRARY,PACKAGE}=ONLY \
        -DZLIB_LIBRARY="$root/usr/lib/$triplet/libz.a"
    CALLTREE_PROGRAMS=$folder/programs build_and_test "$1" "$tests"
}

for architecture in "$@"; do
    echo "---- $architecture"
    test_on "$architecture"
done
