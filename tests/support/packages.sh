# shellcheck shell=bash
# Sourced by the scripts that build the project: installs the Debian packages that are missing.

# Whether the compiler finds a header.
has_header() {
    printf '#include <%s>\n' "$1" | "${CC:-cc}" -E - >/dev/null 2>&1
}

has_program() {
    command -v "$1" >/dev/null 2>&1
}

# Whether what a package provides is there, however it came to be.
is_installed() {
    case $1 in
    gcc) has_program "${CC:-cc}" ;;
    make | cmake) has_program "$1" ;;
    libc6-dev) has_header stdio.h ;;
    zlib1g-dev) has_header zlib.h ;;
    libisal-dev) has_header isa-l.h ;;
    libcmocka-dev) has_header cmocka.h ;;
    *) dpkg-query --show --showformat='${Status}' "$1" 2>/dev/null | grep -q ' installed$' ;;
    esac
}

# sudo may ask for a password only where somebody can answer.
as_root() {
    if [ "$(id -u)" -eq 0 ]; then
        "$@"
    elif [ -t 0 ]; then
        sudo "$@"
    else
        sudo --non-interactive "$@"
    fi
}

apt_install() {
    has_program apt-get || return 1
    # One unreachable source need not stop us; the install says whether it mattered.
    as_root apt-get update -qq || true
    as_root env DEBIAN_FRONTEND=noninteractive \
        apt-get install -qq --yes --no-install-recommends "$@" >/dev/null
}

# need_packages PACKAGE...: installs those that are missing, or names them and fails.
need_packages() {
    local package missing=()
    for package in "$@"; do
        is_installed "$package" || missing+=("$package")
    done
    [ ${#missing[@]} -gt 0 ] || return 0

    echo "Missing: ${missing[*]}. Installing." >&2
    if ! apt_install "${missing[@]}"; then
        echo "Could not install them. On Debian or Ubuntu, run:" >&2
        echo "    sudo apt-get install ${missing[*]}" >&2
        return 1
    fi
}

# need_build_tools [PACKAGE...]: what the library needs, and any more. ISA-L only makes it faster,
# so the build goes on if that cannot be installed.
need_build_tools() {
    need_packages gcc libc6-dev make cmake zlib1g-dev "$@" || return
    need_packages libisal-dev || echo "Going on with zlib alone, which is slower." >&2
}

core_count() {
    getconf _NPROCESSORS_ONLN
}
