#!/usr/bin/env bash
# Builds and runs the benchmarks, in build/bench.
#
# usage: tests/bench/run.sh [--reference PROGRAM] [--quick] [--peers] [--zlib] [SUITE...]
#   --reference  the reference serializer, to compare with and to write the standard workloads
#   --quick      a hundredth of the work: shows that the suites run, and measures nothing
#   --peers      only the main comparisons with DuckDB, simdjson, uftrace and OTF2
#   --zlib       builds with zlib alone, without ISA-L
#   SUITE        any of the NAME_bench.c here (default: all)
set -euo pipefail

suites=()
isal=ON
while [ $# -gt 0 ]; do
    case $1 in
    --reference)
        BENCH_REFERENCE=$(realpath -e "${2:?--reference needs a program}")
        export BENCH_REFERENCE
        shift
        ;;
    --quick) export BENCH_QUICK=1 ;;
    --peers)
        export BENCH_PEERS=1
        suites+=(job import profiler record)
        ;;
    --zlib) isal=OFF ;;
    -*)
        sed -n '4,9s/^# //p' "$0" >&2
        exit 2
        ;;
    *) suites+=("$1") ;;
    esac
    shift
done

cd "$(dirname "$0")/../.."
source tests/support/packages.sh
if [ ${#suites[@]} -eq 0 ]; then
    for source in tests/bench/*_bench.c; do
        suites+=("$(basename "$source" _bench.c)")
    done
fi

need_build_tools gzip # a peer of one suite
cmake -S . -B build/bench -DCMAKE_BUILD_TYPE=Release -DBUILD_TESTING=OFF \
    -DCALLTREE_BUILD_BENCHMARKS=ON -DCALLTREE_ISAL="$isal" >/dev/null
cmake --build build/bench --parallel "$(core_count)" --target "${suites[@]/%/_bench}" >/dev/null

huge_pages=$(grep -o '\[.*\]' /sys/kernel/mm/transparent_hugepage/enabled 2>/dev/null || true)
processor=$(sed -n 's/^model name.*: //p' /proc/cpuinfo 2>/dev/null | head -n 1 || true)
echo "${processor:-$(uname -m)}, $(core_count) cores, huge pages: ${huge_pages:-none}"
build/bench/calltree --version

# Each suite runs in an empty folder, with the command on its PATH.
export PATH=$PWD/build/bench:$PATH
export BENCH_SHARED=${BENCH_SHARED:-$PWD/../shared}
programs=$PWD/build/bench/tests/bench
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
for suite in "${suites[@]}"; do
    mkdir "$scratch/$suite"
    (cd "$scratch/$suite" && "$programs/${suite}_bench")
    rm -rf "${scratch:?}/$suite"
done
