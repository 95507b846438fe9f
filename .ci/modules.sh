# For the scripts that read the built modules with the toolchain's own tools.

tool() { if command -v "$1" >/dev/null; then "$@"; else xcrun "$@"; fi; }

# Sets `flags` to what those tools need in order to import the modules of the package in the folder $1.
set_module_flags() {
    local target map flag
    target=$(swiftc -print-target-info | sed -n 's/.*"triple": "\(.*\)".*/\1/p' | head -n 1)
    flags=(-target "$target" -I "$(swift build --package-path "$1" --show-bin-path)/Modules")
    for map in "$1"/Sources/C*/; do flags+=(-I "$map"); done
    for flag in $(pkg-config --cflags-only-I libsecret-1 2>/dev/null); do flags+=(-Xcc "$flag"); done
    [ "$(uname)" != Darwin ] || flags+=(-sdk "$(xcrun --show-sdk-path)")
}
