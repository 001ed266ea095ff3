#!/bin/sh
# Installs what is missing: system programs from apt or Homebrew, then .venv from the lock.
# --for-tests adds a browser, and the tools that the tutorials use.
set -eu
cd "$(dirname "$0")/.."
PYTHON=${PYTHON:-python3}

fail() { echo "setup: $*" >&2; exit 1; }
have() { command -v "$1" >/dev/null 2>&1; }

debian='' homebrew=''
want() { debian="$debian $1"; homebrew="$homebrew $2"; }

install_wanted() {
    [ -n "$debian" ] || return 0
    if have apt-get; then
        sudo=''
        if [ "$(id -u)" != 0 ]; then
            have sudo || fail "ask an administrator to run: apt-get install$debian"
            sudo=sudo
        fi
        echo "Installing$debian"
        $sudo apt-get update -qq
        $sudo env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends $debian
    elif have brew; then
        echo "Installing$homebrew"
        brew install $homebrew
    else
        fail "install these with your package manager, then run make again:$debian"
    fi
    debian='' homebrew=''
}

"$PYTHON" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null ||
    fail "Python 3.11 or later is needed; name one with: make PYTHON=python3.12"

# The product's own search for programs decides what is missing. It needs only the standard library.
for program in $("$PYTHON" -I libs/cli/src/counterfoil/cli/stack/programs.py); do
    case $program in
        postgres) want postgresql postgresql@17 ;;
        java) want default-jre-headless openjdk ;;
        mvn) want maven maven ;;
    esac
done
"$PYTHON" -c 'import ensurepip' 2>/dev/null || want python3-venv python
if [ "${1:-}" = --for-tests ]; then
    have chromium || [ -d '/Applications/Google Chrome.app' ] || want chromium google-chrome
    have curl || want curl curl
    have jq || want jq jq
fi
install_wanted

# A virtual environment holds absolute paths, so a moved checkout gets a new one.
stamp=$({ pwd -P; cat pyproject.toml requirements.lock; } | cksum)
if [ "$(cat .venv/stamp 2>/dev/null)" != "$stamp" ]; then
    echo "Installing Python packages into .venv"
    "$PYTHON" -m venv --clear .venv
    .venv/bin/python -m pip install --quiet --disable-pip-version-check -r requirements.lock
    .venv/bin/python -m pip install --quiet --disable-pip-version-check --no-deps --editable .
    echo "$stamp" > .venv/stamp
fi
# Where Python may not write bytecode, each process would otherwise compile all of it as it starts.
.venv/bin/python -m compileall -q libs/*/src services/*/src
