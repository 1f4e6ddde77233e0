#!/usr/bin/env bash
# Prints the line coverage of each folder of src, and fails if one of the lowest four is under 95%.
# build/coverage/lines.txt has the source, with ##### at each line that a unit did not run.
#
# usage: tests/coverage.sh [REGEX]
#   REGEX  the tests to run (default: all but those of packaging)
set -euo pipefail
cd "$(dirname "$0")/.."
source tests/support/selection.sh

need_build_tools libcmocka-dev ninja-build
configure coverage -DCMAKE_C_COMPILER=gcc -DCMAKE_BUILD_TYPE=None \
    -DCMAKE_C_FLAGS="-O0 --coverage -fprofile-update=prefer-atomic"
find build/coverage -name '*.gcda' -delete
export GCOV_ERROR_FILE=$PWD/build/coverage/gcov.log
if [ $# -gt 0 ]; then
    build_and_test coverage "$1"
else
    # The packaging tests make builds of their own. Eight ranks run the same lines as three.
    build coverage
    run_tests coverage --exclude-regex '^package/|^mpi/.*-8$'
fi

# Inline functions are counted where they are used, which for the lowest folders includes tests.
find build/coverage/src build/coverage/tests/CMakeFiles/{core_base,core_io,core_format,text}_*.dir -name '*.gcno' \
    -exec gcov --stdout --relative-only --source-prefix "$PWD" {} + >build/coverage/lines.txt \
    2>>build/coverage/gcov.log

awk -F : -v floor=95 '
    function show(name) {
        percent = 100 * covered[name] / lines[name]
        is_low = name ~ /^(base|io|text|format)$/ && percent < floor
        printf "%-10s %6d %6.1f%%%s\n", name, lines[name], percent, is_low ? "  too low" : ""
        failed = failed || is_low
    }
    $2 == 0 && $3 == "Source" {
        file = $4
        sub(/\/core\//, "/", file)
        split(file, path, "/")
    }
    path[1] == "src" && $1 ~ /(#|[0-9]\*?)$/ && $2 > 0 {
        if (!(path[2] in lines)) folders[++count] = path[2]
        is_new = !is_seen[file, $2 + 0]++
        is_newly_run = $1 !~ /#/ && !is_run[file, $2 + 0]++
        lines[path[2]] += is_new
        covered[path[2]] += is_newly_run
        lines["all"] += is_new
        covered["all"] += is_newly_run
    }
    END {
        if (count == 0) exit 1
        printf "%-10s %6s %7s\n", "folder", "lines", "covered"
        for (i = 1; i <= count; i++) show(folders[i])
        show("all")
        exit failed
    }' build/coverage/lines.txt
