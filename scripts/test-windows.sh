#!/usr/bin/env bash
# Builds the addon for Windows, and runs tests in Windows Node under wine. The arguments name test files.
# It needs micromamba, Python and wine. The build has no TLS and uses MinGW, so it is not the binary that is shipped.
set -euo pipefail
cd "$(dirname "$0")/.."

work=$PWD/target/windows
target=x86_64-pc-windows-gnullvm
(($#)) || set -- windows runners resume endings inputs launch

conda() { [[ -d $work/$1 ]] || micromamba create --yes --quiet --channel conda-forge --prefix "$work/$1" "${@:2}"; }
conda tools rust=1.95 rust-src=1.95
[[ -d $work/zig ]] || { python3 -m venv "$work/zig" && "$work/zig/bin/pip" install --quiet cargo-zigbuild ziglang; }
conda node --platform win-64 nodejs=22

# Rust's standard library wants a function that wine 8 lacks. napi wants a library to link, and calls nothing in it.
build() {
  local PATH=$work/tools/bin:$work/zig/bin:$PATH
  mkdir -p "$work/lib"
  cat >"$work/lib/random.c" <<'END'
unsigned char __stdcall SystemFunction036(void *, unsigned long);
__declspec(dllexport) int __stdcall ProcessPrng(void *to, unsigned long long size) { return SystemFunction036(to, size); }
END
  python3 -m ziglang cc -target x86_64-windows-gnu -shared -o "$work/node/bcryptprimitives.dll" "$work/lib/random.c" -ladvapi32
  touch "$work/lib/libnode.dll"
  printf '!<arch>\n' >"$work/lib/libnode.a"
  # The linker would otherwise export every symbol, which are more than a DLL can have.
  echo 'EXPORTS napi_register_module_v1' >"$work/lib/exports.def"
  LIBNODE_PATH=$work/lib RUSTC_BOOTSTRAP=1 cargo-zigbuild rustc --lib --locked --no-default-features \
    -Zbuild-std=std,panic_unwind --target $target --target-dir "$work/build" -- -Clink-arg="$work/lib/exports.def"
}
build

# A copy, so that `npm pack` never finds this addon. Its path has a space, as many do on Windows.
package="$work/the package"
rm -rf "$package"
mkdir "$package"
git ls-files --cached --others --exclude-standard -z | xargs -0 cp --parents --target-directory "$package"
ln -s "$PWD/node_modules" "$package/node_modules"
cp "$work/build/$target/debug/orizu_gepa.dll" "$package/orizu-gepa.win32-x64-msvc.node"

export WINEPREFIX=$work/wine WINEDEBUG=-all WINEPATH=Z:${work//\//\\}\\node
[[ -d $WINEPREFIX ]] || wine winecfg -v win10
cd "$package"
files=("${@/#/__test__/}")
# Node under wine can write to a file, and not to a pipe or a terminal of ours.
trap 'cat "$work/tests.log"' EXIT
wine "$work/node/node.exe" --test --test-reporter=spec --test-concurrency=1 "${files[@]/%/.test.mjs}" \
  </dev/null >"$work/tests.log" 2>&1
