# shellcheck shell=bash
# Installs packages and builds. The other scripts source this. It writes to standard error only.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)

build_packages=(g++ cmake ninja-build pkg-config libwireshark-dev libwiretap-dev libglib2.0-dev libpcap-dev
    libisal-dev zlib1g-dev libcli11-dev libfmt-dev nlohmann-json3-dev libibverbs-dev librdmacm-dev libibumad-dev
    libicu-dev libpugixml-dev
    qt6-base-dev qt6-svg-dev qt6-qpa-plugins fonts-dejavu-core tshark)
# shellcheck disable=SC2034 # for those who source this
lab_packages=(qemu-system-x86 busybox-static kmod iproute2 ibverbs-providers rdmacm-utils xz-utils)

fail() {
    echo "$(basename "$0"): $*" >&2
    exit 2
}

# Installs those of the named Debian packages that are missing. On a terminal it asks first.
install_packages() {
    if ! command -v dpkg-query >/dev/null; then
        echo "This is not Debian, so these packages are taken to be installed: $*" >&2
        return
    fi
    local package answer missing=() as_root=()
    for package in "$@"; do
        [[ $(dpkg-query -W -f '${db:Status-Status}\n' "$package" 2>/dev/null) =~ (^|$'\n')installed ]] || missing+=("$package")
    done
    ((${#missing[@]} > 0)) || return 0

    local by_hand="install them with: sudo apt-get install ${missing[*]}"
    echo "These packages are missing: ${missing[*]}" >&2
    if [[ -t 0 && -t 2 ]]; then
        read -r -p "Install them with apt-get? [Y/n] " answer || answer=n
        [[ $answer == "" || $answer == [Yy]* ]] || fail "$by_hand"
    fi
    if ((EUID != 0)); then
        command -v sudo >/dev/null || fail "$by_hand"
        as_root=(sudo)
    fi
    # Standard input may hold a capture, which apt-get must not consume.
    "${as_root[@]}" apt-get update -qq </dev/null >&2 || echo "apt-get update failed; using the lists at hand" >&2
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}" \
        </dev/null >&2 || fail "$by_hand"
}

# configure FOLDER [CMAKE OPTION...]
configure() {
    local log
    log=$(cmake -S "$root" -B "$1" -G Ninja "${@:2}" 2>&1) || fail "CMake failed:"$'\n'"$log"
}

# build FOLDER [TARGET...]. It is silent if there is nothing to do.
build() {
    local jobs
    jobs=$(nproc)
    ninja -C "$1" -j "$jobs" "${@:2}" </dev/null 2>&1 |
        { grep --line-buffered -vE '^ninja: (Entering|no work)|Re-checking globbed' || true; } >&2 ||
        fail "the build failed"
}

# Leaves the programs in build/bin, and the plugin.
build_product() {
    install_packages "${build_packages[@]}"
    mkdir -p "$root/build"
    {
        flock 9 # Several commands of one pipeline may get here at once.
        [[ -f $root/build/build.ninja ]] || configure "$root/build"
        build "$root/build" rdmascope rdmascope_plugin rdmascope-gui
    } 9>"$root/build/.lock"
}
