#!/bin/sh
# From the repository's root, installs zoo and spaCy's English model into a virtual environment.
# Usage: install.sh FOLDER cpu|cu130
set -eu

python3 -m venv "$1"
"$1/bin/pip" install --no-cache-dir uv
"$1/bin/uv" pip install --python "$1" --no-cache --compile-bytecode --torch-backend "$2" ".[serve]"
"$1/bin/python" -c "import en_core_web_sm" 2>/dev/null || "$1/bin/python" -m spacy download en_core_web_sm --no-cache-dir
