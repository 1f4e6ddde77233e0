#!/usr/bin/env bash
# Builds the fuzz targets in build/fuzz, with libFuzzer, ASan and UBSan, and runs each.
#
# usage: tests/fuzz/run.sh [--seconds N] [--jobs N] [--zlib] [TARGET...]
#   --seconds  how long each target runs (default: 60)
#   --jobs     how many run at once (default: one a core)
#   --zlib     builds with zlib alone, without ISA-L
#   TARGET     any of the NAME_fuzz.c here (default: all)
set -euo pipefail
cd "$(dirname "$0")/../.."
source tests/support/packages.sh

seconds=60
jobs=$(core_count)
isal=ON
targets=()
while [ $# -gt 0 ]; do
    case $1 in
    --seconds) seconds=${2:?--seconds needs a number} && shift ;;
    --jobs) jobs=${2:?--jobs needs a number} && shift ;;
    --zlib) isal=OFF ;;
    -*)
        sed -n '4,8s/^# //p' tests/fuzz/run.sh >&2
        exit 2
        ;;
    *) targets+=("$1") ;;
    esac
    shift
done
if [ ${#targets[@]} -eq 0 ]; then
    for source in tests/fuzz/*_fuzz.c; do
        targets+=("$(basename "$source" _fuzz.c)")
    done
fi

# fuzz NAME SECONDS: the corpus stays in build/fuzz, so that the next run goes on from it.
fuzz() {
    local name=$1 programs=build/fuzz/tests/fuzz work=$PWD/build/fuzz/work/$1
    local options=(-max_total_time="$2" -timeout=30 -max_len=8192 -artifact_prefix="$work/")
    if [ -f "tests/fuzz/$name.dict" ]; then
        options+=(-dict="tests/fuzz/$name.dict")
    fi
    mkdir -p "$work/corpus"
    if "$programs/fuzz_${name}_test" "$name" "$work/corpus" >"$work/log" 2>&1 &&
        "$programs/${name}_fuzz" "${options[@]}" "$work/corpus" >"$work/log" 2>&1; then
        echo "$name: $(grep '^Done' "$work/log")"
    else
        tail -n 60 "$work/log"
        echo "$name failed. Once it is mended, keep the input in tests/fuzz/findings/$name/."
        return 1
    fi
}
export -f fuzz

need_build_tools libcmocka-dev clang libclang-rt-dev llvm ninja-build
cmake -S . -B build/fuzz -G Ninja -DCALLTREE_FUZZ=ON -DCALLTREE_PORTABLE=ON -DCALLTREE_ISAL="$isal" \
    -DCMAKE_C_COMPILER=clang -DCMAKE_BUILD_TYPE=None \
    -DCMAKE_C_FLAGS="-O1 -g1 -fsanitize=fuzzer-no-link,address,undefined -fno-sanitize-recover=all" \
    >/dev/null
programs=()
for name in "${targets[@]}"; do
    programs+=("${name}_fuzz" "fuzz_${name}_test")
done
ninja -C build/fuzz --quiet "${programs[@]}"
printf '%s\n' "${targets[@]}" | xargs -P "$jobs" -I {} bash -c "fuzz {} $seconds"
