#!/usr/bin/env bash
# usage: gpu_bundle.sh BUILD PROGRAM...
# The end of `make gpu-bundle`: packs the programs, their libraries and data, and the kernels of BUILD/gpu-bundle/sources.
set -euo pipefail

build=$1
shift
[[ $build != /* && $build != ..* ]] || { echo "The tests name their files from the root, so BUILD must be below it."; exit 1; }
work=$build/gpu-bundle
root=$work/ndengine-gpu-check
archive=$build/ndengine-gpu-check.tar.xz
largest=$((40 << 20))

rm -rf "$root"
mkdir -p "$root/lib"
for program; do
    mkdir -p "$root/${program%/*}"
    strip -o "$root/$program" "$program"
done
tar -c --exclude=__pycache__ tests examples/data bench/*.py bench/{peers,reports,runner} \
    tools/gpu_check.sh tools/run_tests.sh | tar -x -C "$root"

# The C library must be the machine's own, which its driver was built for.
ldd "$@" | awk '$2 == "=>" && $1 !~ /^lib(c|m|mvec|dl|pthread|rt)\.so/ { print $3 }' | sort -u |
    xargs cp --dereference --target-directory "$root/lib"

echo "Compiling $(find "$work/sources" -name '*.cu' | wc -l) kernels for sm_90."
find "$work/sources" -name '*.cu' -print0 |
    xargs -0 -r -n 100 -P "$(nproc)" "$build/tests/cuda/compile_ahead" 90 "$work/cache" "$root/$build/gpu-kernels"

{
    echo '#!/usr/bin/env bash'
    echo 'cd "$(dirname "$0")" || exit'
    printf 'GPU_CHECK_LIBRARIES=$PWD/lib exec tools/gpu_check.sh %q' "$build"
    for program; do
        [[ $program != */test_* ]] || printf ' %q' "$program"
    done
    echo
} >"$root/run"
chmod +x "$root/run"

# The programs share most of their bytes, which a large dictionary finds.
tar -c --owner=0 --group=0 --sort=name -C "$work" "${root##*/}" | xz --lzma2=preset=1,dict=64MiB >"$archive"
size=$(stat --format=%s "$archive")
echo "$archive has $((size >> 20)) MiB. Unpack it, and run ${root##*/}/run."
((size < largest)) || { echo "That is over the limit of $((largest >> 20)) MiB."; exit 1; }
