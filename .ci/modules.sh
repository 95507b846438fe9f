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

compiler_version() { swiftc -print-target-info | sed -nE 's/.*"(compilerVersion|triple)": "(.*)".*/\2/p'; }

# Writes the public declarations of each library of the built package in the folder $1 to $2/MODULE.json.
describe_api() {
    local folder module
    mkdir -p "$2"
    set_module_flags "$1"
    for folder in "$1"/Sources/Larder*; do
        module=${folder##*/}
        tool swift-api-digester -dump-sdk -abort-on-module-fail -avoid-location -avoid-tool-args -module "$module" \
            "${flags[@]}" -o "$2/$module.json"
        python3 - "$2/$module.json" <<'PYTHON'
import json, sys
def keep_public(node):
    for field in ("children", "accessors"):
        if field in node:
            node[field] = [child for child in node[field] if not child.get("isInternal")]
    return node
with open(sys.argv[1]) as file:
    api = json.load(file, object_hook=keep_public)
api.pop("ConstValues", None)
with open(sys.argv[1], "w") as file:
    json.dump(api, file)
PYTHON
    done
}

# Builds the package in the folder $1, and shows the output only if that fails.
build_quietly() {
    local log
    log=$(swift build --package-path "$1" --enable-all-traits 2>&1) || { echo "$log" >&2; exit 2; }
}
