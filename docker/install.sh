#!/bin/sh
# From the repository's root, installs zoo and spaCy's English model into a virtual environment.
# Usage: install.sh FOLDER cpu|cu130
set -eu
export PIP_NO_CACHE_DIR=1

python3 -m venv "$1"
if ! "$1/bin/python" -c "import torch" 2>/dev/null; then
  # uv knows where each of torch's builds is published.
  "$1/bin/pip" install uv
  "$1/bin/uv" pip install --python "$1" --no-cache --compile-bytecode --torch-backend "$2" "torch>=2.11"
fi
"$1/bin/pip" install ".[serve]"
"$1/bin/python" -c "import en_core_web_sm" 2>/dev/null || "$1/bin/python" -m spacy download en_core_web_sm
