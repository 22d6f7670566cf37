#!/bin/sh
# Install edgekit on the board itself, 64-bit or 32-bit, into a folder of its own.
#
#   sh deploy/raspberrypi/install.sh [FOLDER]      (~/edgekit-env by default)
set -eu
source=$(cd "$(dirname "$0")/../.." && pwd)
folder=${1:-$HOME/edgekit-env}

need() {
    python3 -c "import $1" 2>/dev/null || {
        echo "install.sh: run \`sudo apt install $2\` first" >&2
        exit 1
    }
}
install() {
    "$folder/bin/python" -m pip install --quiet --disable-pip-version-check "$@"
}

need ensurepip python3-venv
if [ -e "$folder" ] && [ ! -e "$folder/pyvenv.cfg" ] && [ -n "$(ls -A "$folder")" ]; then
    echo "install.sh: $folder holds other files: name another folder" >&2
    exit 1
fi
if python3 -c "import sys; sys.exit(sys.maxsize < 2**32)"; then
    python3 -m venv "$folder"
    install "$source"
else
    if ! python3 -c "import sys; sys.exit(sys.version_info[:2] != (3, 11))"; then
        echo "install.sh: no engine is built for this 32-bit Python: flash the 64-bit OS" >&2
        exit 1
    fi
    need "numpy, PIL" "python3-numpy python3-pil"
    python3 -m venv --system-site-packages "$folder"
    # On a 64-bit kernel pip takes this system for aarch64, and would ask for the 64-bit engines.
    install --no-deps "$source"
    install --only-binary :all: tflite-runtime "numpy<2" click packaging pooch rich
fi
echo "Installed. Try: $folder/bin/edgekit bench"
