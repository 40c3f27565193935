#!/usr/bin/env bash
# usage: run.sh VERSION
# Stages an installation outside the checkout, and uses it as another project would.
# shellcheck disable=SC2046,SC2086  # compilers and flags are lists of words
set -euo pipefail
version=$1 checkout=$PWD
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
stage=$work/stage prefix=$work/prefix lib=$work/prefix/lib
largest_program=$((5 * 1024 * 1024 / 4)) largest_model_program=$((4 * 1024 * 1024))

fail() {
    echo "FAILED: $*"
    exit 1
}

in_checkout() {
    $MAKE --silent --no-print-directory -C "$checkout" "$@"
}

# usage: expect_run PROGRAM shared|static
expect_run() {
    local output linked=static
    output=$("$1") || fail "$1: $output"
    [ "$output" = "$version $version [110  47]" ] || fail "$1 printed $output"
    [[ $(readelf --dynamic "$1") == *'[libndengine.so.0]'* ]] && linked=shared
    [ $linked = "$2" ] || fail "$1 was to use the $2 library"
}

stages_and_uninstalls() {
    (umask 077 && in_checkout install DESTDIR="$stage" PREFIX="$prefix")
    [ ! -e "$prefix" ] || fail "DESTDIR was ignored"
    [ -z "$(find "$stage$prefix" ! -perm -o+r)" ] || fail "some files are private"
    ! grep -rlI -e "$stage" -e "$checkout" "$stage" || fail "those files name the staging folder or the checkout"
    cp -a "$stage$prefix" "$prefix"
    in_checkout uninstall DESTDIR="$stage" PREFIX="$prefix"
    [ -z "$(find "$stage" ! -type d)" ] || fail "uninstall left files"
    ! in_checkout install DESTDIR="$stage/" PREFIX=relative &>/dev/null || fail "a relative PREFIX was taken"
    [[ $("$prefix/bin/nde" list "$checkout/examples/data/digits.npy") == *1797* ]] || fail "nde does not list a file"
}

# GCC lists the declarations itself here, so this does not share the Makefile's way of finding them.
has_only_its_own_symbols() {
    gcc -I"$prefix/include" -fsyntax-only -aux-info declarations -x c "$prefix/include/ndengine/ndengine.h"
    diff <(sed -nE 's/.*\b(nde_\w+) \([^*].*/\1/p' declarations | sort -u) \
        <(nm --dynamic --defined-only --just-symbols "$lib/libndengine.so" | sort) ||
        fail "declared (<) and exported (>) functions differ"
    ! nm --extern-only --defined-only --just-symbols "$lib/libndengine.a" | grep -Ev '^nde_|\.o:$|^$' ||
        fail "those global symbols do not begin with nde_"
}

builds_with_pkg_config() {
    export PKG_CONFIG_PATH=$lib/pkgconfig
    [ "$(pkg-config --modversion ndengine)" = "$version" ] || fail "pkg-config gives another version"
    local flags shared static
    flags="-Wall -Wextra -pedantic -Werror -O2 -fPIC $(pkg-config --cflags ndengine)"
    shared="$(pkg-config --libs ndengine) -Wl,-rpath,$lib"
    static="-l:libndengine.a -Wl,--as-needed $(pkg-config --static --libs ndengine)"
    $CC -std=c11 $flags -c dense.c
    $CXX -std=c++11 $flags -c files.cpp
    for kind in shared static; do
        $CC dense.o ${!kind} -o c_$kind
        expect_run ./c_$kind $kind
        $CXX files.o ${!kind} -o cpp_$kind
        expect_run ./cpp_$kind $kind
    done

    # All of the static library goes into a shared one, which also holds the program's main.
    $CC -shared -z defs -z text dense.o -Wl,--whole-archive "$lib/libndengine.a" -Wl,--no-whole-archive $static \
        -Wl,--exclude-libs,libndengine.a -o libplugin.so
    $CC -L. -lplugin -Wl,-rpath,"$PWD" -o host
    expect_run ./host static
    [[ $(nm --dynamic libplugin.so) != *nde_* ]] || fail "the plug-in shows the library's symbols"
}

links_only_what_it_uses() {
    $CC -O2 -I"$prefix/include" least.c "$lib/libndengine.a" -lm -lpthread -ldl -o least
    ./least || fail "it gives the wrong sum"
    local size unused='nde_(cpu_|cuda_)?sort|sort_loops|sparse_(matmul|rule|loops)|matmul|product_loops|gradient|nde_grad'
    # The library as a whole must have such names, or this would prove nothing.
    for part in nde_cpu_sort sparse_rule matmul gradient; do
        [[ $(nm "$lib/libndengine.a" 2>/dev/null) == *"$part"* ]] || fail "the library has no name with $part"
    done
    ! nm least | grep -Ev ' U ' | grep -E "$unused" || fail "it holds those"
    strip least
    size=$(stat --format=%s least)
    echo "A stripped program that creates, adds, sums and reads has $size bytes, of $largest_program allowed."
    ((size <= largest_program)) || fail "it is too large"
}

runs_a_model_in_a_small_program() {
    $CC -O2 -I"$prefix/include" model.c "$lib/libndengine.a" -Wl,--as-needed -lzip -ljansson -lprotobuf-nanopb \
        -lm -lpthread -ldl -s -o model
    ./model "$checkout/examples/data/digits.onnx" || fail "it does not run"
    [[ $(readelf --dynamic model) != *blas* ]] || fail "it needs BLAS"
    local size
    size=$(stat --format=%s model)
    echo "A stripped program that runs any model has $size bytes, of $largest_model_program allowed."
    ((size <= largest_model_program)) || fail "it is too large"
}

builds_with_cmake_after_a_move() {
    mv "$prefix" "$work/moved here"
    { cmake -B cmake -DCMAKE_PREFIX_PATH="$work/moved here" -DWANTED="$version" && cmake --build cmake; } &>cmake.log ||
        fail "$(cat cmake.log)"
    for language in c cpp; do
        expect_run cmake/${language}_ndengine shared
        expect_run cmake/${language}_static static
    done
}

# Compiling it all would repeat the whole build.
has_a_source_archive() {
    if [ "$(git -C "$checkout" rev-parse --show-prefix 2>&1)" ]; then
        echo "SKIPPED make dist: this is no git checkout"
        return
    fi
    in_checkout dist DIST_FOLDER="$work"
    tar --extract --file "$work/ndengine-$version.tar.gz"
    $MAKE -C "ndengine-$version" --dry-run BUILD=build install >/dev/null
    $MAKE -C "ndengine-$version" --silent --no-print-directory BUILD=build build/src/base/version.o
}

cp -r tests/install/consumer "$work"
cd "$work/consumer"
for check in stages_and_uninstalls has_only_its_own_symbols builds_with_pkg_config links_only_what_it_uses \
    runs_a_model_in_a_small_program builds_with_cmake_after_a_move has_a_source_archive; do
    $check
    echo "passed: ${check//_/ }"
done
